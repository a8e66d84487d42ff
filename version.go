package millrun

import "runtime/debug"

// Version returns the version of the millrun module in this program.
func Version() string {
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, module := range append(info.Deps, &info.Main) {
			if module.Path == "github.com/millrun/millrun" && module.Version != "" {
				return module.Version
			}
		}
	}
	return "(devel)"
}
