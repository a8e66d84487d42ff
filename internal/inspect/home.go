package inspect

import (
	"errors"
	"os"
	"runtime"

	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/record"
)

// Home examines millrun's home. The error says that it cannot be written to;
// the warnings, that it is open to others or could lose what it holds.
func Home(dir string) (warnings []*agent.Error, err error) {
	const move = "set MILLRUN_HOME to a folder of your own on a local disk"
	info, err := os.Stat(dir)
	if err == nil {
		err = tryWriting(dir)
	}
	if err != nil {
		return nil, agent.Errorf(record.StoreFailed, "the home %q cannot be written to: %v", dir, err).WithHint(move)
	}
	if runtime.GOOS != "windows" && info.Mode().Perm()&0o077 != 0 {
		warnings = append(warnings, agent.Errorf(record.StoreFailed, "other users can enter %s, which holds your prompts and code", dir).WithHint("chmod 700 %q", dir))
	}
	switch name := fileSystem(dir); name {
	case "tmpfs", "ramfs":
		warnings = append(warnings, agent.Errorf(record.StoreFailed, "%s is in memory (%s), so runs will not survive a restart", dir, name).WithHint(move))
	case "nfs", "smbfs", "9p", "afpfs", "webdav":
		warnings = append(warnings, agent.Errorf(record.StoreFailed, "%s is on a network file system (%s), where locks and the store are not safe", dir, name).WithHint(move))
	}
	return warnings, nil
}

func tryWriting(dir string) error {
	file, err := os.CreateTemp(dir, "doctor-")
	if err != nil {
		return err
	}
	_, err = file.WriteString("millrun")
	return errors.Join(err, file.Sync(), file.Close(), os.Remove(file.Name()))
}
