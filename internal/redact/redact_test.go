package redact

import (
	"encoding/json"
	"os"
	"strings"
	"testing"
)

func random(n int) string { return strings.Repeat("aB3xQ7mZ", n/8+1)[:n] }

const awkward = "p\"w\\d<é>/9&x"

func testMasker() *Masker {
	return New([]string{
		"MY_API_KEY=plain-value-42", "OTHER_TOKEN=plain-value-42-longer", "DB_PASSWORD=" + awkward, "AWS_SECRET_ACCESS_KEY=/" + random(39),
		"PGPASSWORD=postgres", "MAX_TOKENS=100000000", "USE_AUTH=true", "SSH_KEY=/home/me/.ssh/id", "GIT_AUTHOR_NAME=Some Body", "PWD=some-folder-1",
		"SORT_KEY=created_at", "AUTH_SERVICE=auth-service", "TOKEN_TTL=86400000", "ADMIN_PASSWORD=Sunflowers", "BANK_API_KEY=9917263544182736",
		"DATABASE_URL=postgres://u:p4ss/w,rd@h/db", "AUTH_URL=https://h.example/?realm=customers&token=opaque-value", "CACHE_URL=redis://shop:shop_cache@h",
		"CACHE_KEY=v2-assets", "BUILD_KEY=deps-py311", "SESSION_KEY=k3-x9f-q2w", "QUEUE_URL=amqp://u:my-pass-1@h", "MIRROR_URL=https://0f9e8d7c6b5a49382716@h/x",
	})
}

func cases() map[string]string {
	edge := func(word string) string { return "-----" + word + " RSA PRIVATE " + "KEY-----" }
	all := map[string]string{
		"postgres://app:" + "s3cr@t" + "@db:5432/x":                   "postgres://app:[redacted]@db:5432/x",
		"https://ghp_" + random(36) + ":x@host/":                      "https://[redacted]@host/",
		"-H 'Authorization: Bearer " + random(12) + "'":               "-H 'Authorization: Bearer [redacted]'",
		`{"authorization": "Basic ` + random(12) + `=="}`:             `{"authorization": "Basic [redacted]"}`,
		"\x1b[31msk-" + random(48) + `\nsk-` + random(48):             "\x1b[31m[redacted]\\n[redacted]",
		edge("BEGIN") + "\n" + random(64) + "\n" + random(64) + "\n…": "[redacted]\n…",
	}
	for _, secret := range []string{
		"sk-ant-api03-" + random(90), "sk-proj-" + random(60), "sk-" + random(48), "ghp_" + random(36), "github_pat_" + random(82),
		"glpat-" + random(20), "AKIA" + strings.ToUpper(random(16)), "AIza" + random(35), "xoxb-" + "123-456-" + random(24),
		"sk_live_" + random(24), "npm_" + random(36), "pypi-AgE" + random(60), "hf_" + random(34),
		"eyJ" + random(17) + ".eyJ" + random(30) + "." + random(43),
		edge("BEGIN") + "\n 2\t" + random(64) + "\n 3\tab==\n" + edge("END"),
		"plain-value-42", "plain-value-42-longer", awkward, escape(awkward), "/" + random(39),
		"Sunflowers", "9917263544182736", "p4ss/w,rd", "opaque-value", "gsk_" + random(52),
	} {
		all[secret] = mask
		all["a="+secret+" b"] = "a=[redacted] b"
	}
	for _, around := range [][3]string{
		{"aws_secret_access_key = ", "wJ/" + random(37), "\n"},
		{"export AWS_SECRET_ACCESS_KEY=", random(40), ""},
		{`{"SecretAccessKey": "`, random(40), `"}`},
		{"curl -H 'x-api-key: ", random(12), "' h"},
		{`Set("X-API-Key", "`, strings.Repeat("0a1b", 30), `")`},
		{"git clone https://", strings.Repeat("0a1b", 10), "@host/x.git"},
		{"https://", random(20) + ":x-oauth-basic", "@host"},
		{"Server=db;User Id=sa;Password=", "Tr0ub&dor<3", ";Pooling=true"},
		{`"Server=db; PWD=`, "Marigolds", `"`},
		{"jdbc:sqlserver://db;password=", "hunter22", "\nf(x)"},
		{"a\nPassword=", "hunter22", ";"},
		{"", "k3-x9f-q2w", ""}, {"", "my-pass-1", ""}, {"", "0f9e8d7c6b5a49382716", ""},
	} {
		all[around[0]+around[1]+around[2]] = around[0] + mask + around[2]
	}
	for _, plain := range []string{
		"task-runner-with-a-very-long-name-2024", "token := next()", "task-" + strings.Repeat("0a1b", 10), "sk-learn-compatible-estimators",
		"npm_config_registry hf_hub_download", "http://localhost:8080/a@b ssh://git@host:22/x", "postgres://%s:%s@%s https://u:${TOKEN}@h",
		"Authorization: Bearer ${token}", "Authorization: Bearer YOUR_API_KEY", `if s == "` + edge("BEGIN") + `" {`,
		"postgres 100000000 true /home/me/.ssh/id Some Body some-folder-1", "", "created_at services/auth-service 86400000 customers shop_cache",
		"static/v2-assets/app.js deps-py311", "aws_secret_access_key=settings.AWS_SECRET_ACCESS_KEY, secretAccessKey: s3SecretAccessKey",
		`"x-api-key": apiKey, x-api-key: $API_KEY, x-api-key: YOUR_API_KEY, ["x-api-key", "content-md5"], cache-key: a1b2c3d4e5`,
		"ssh://deploy-production-01@host https://first.last@host", "this.password=hash2; password=input; connect(user=u, password=pw1234)",
		"a=1;password=form.password;Password=read(1);", `";Password=" + p + ";Password={0};Password=${PW};Password=$pw;Password=%s;Password=<yours>;Password=****;"`,
		"OLDPWD=/a/b;PWD=/home/me;",
	} {
		all[plain] = plain
	}
	return all
}

func TestString(t *testing.T) {
	m := testMasker()
	for text, want := range cases() {
		if got := m.String(text); got != want {
			t.Errorf("String(%q) = %q, want %q", text, got, want)
		}
		if text == want && testing.AllocsPerRun(1, func() { m.String(text) }) > 0 {
			t.Errorf("String(%q) allocates", text)
		}
	}
}

func TestJSON(t *testing.T) {
	m := testMasker()
	for text, want := range cases() {
		raw, _ := json.Marshal([]string{text, "after"})
		var got []string
		if err := json.Unmarshal(m.JSON(raw), &got); err != nil || got[0] != want || got[1] != "after" {
			t.Errorf("JSON(%s) = %q, %v, want %q", raw, got, err, want)
		}
	}
	for _, start := range []string{`{"Authorization":"Bearer `, `{"X-Api-Key":"`, `{"SecretAccessKey":"`, `{"aws_secret_access_key":"`} {
		raw := start + random(12) + `","n":1}`
		if got, want := string(m.JSON([]byte(raw))), start+`[redacted]","n":1}`; got != want {
			t.Errorf("JSON(%s) = %s, want %s", raw, got, want)
		}
	}
}

func FuzzStreamAgreesWithString(f *testing.F) {
	m := testMasker()
	for text := range cases() {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		text = text[:min(len(text), 512)]
		for size := 1; size <= len(text); size++ {
			stream, got := m.Stream(), ""
			for at := 0; at < len(text); at += size {
				got += stream.Write(text[at:min(len(text), at+size)])
			}
			if got, want := got+stream.Flush(), m.String(text); got != want {
				t.Fatalf("%q in chunks of %d = %q, want %q", text, size, got, want)
			}
		}
	})
}

func TestStreamHoldsLittle(t *testing.T) {
	stream := testMasker().Stream()
	if got := stream.Write("all done.\n"); got != "all done.\n" {
		t.Errorf("Write held back ordinary text, releasing %q", got)
	}
	if got := stream.Write("ghp_" + random(2*maxHeld)); got != mask {
		t.Errorf("Write of an endless token = %.20q, want it masked and released", got)
	}
}

func BenchmarkString(b *testing.B) {
	source, err := os.ReadFile("redact.go")
	if err != nil {
		b.Fatal(err)
	}
	m, text := testMasker(), string(source)
	b.SetBytes(int64(len(text)))
	b.ReportAllocs()
	for b.Loop() {
		m.String(text)
	}
}

func BenchmarkStream(b *testing.B) {
	source, err := os.ReadFile("redact.go")
	if err != nil {
		b.Fatal(err)
	}
	const chunk = 16 // A model's delta.
	stream, text := testMasker().Stream(), string(source)
	b.SetBytes(int64(len(text)))
	for b.Loop() {
		for at := 0; at < len(text); at += chunk {
			stream.Write(text[at:min(len(text), at+chunk)])
		}
		stream.Flush()
	}
}
