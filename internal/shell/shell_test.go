package shell_test

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/rackwright/rackwright/internal/shell"
	"github.com/rackwright/rackwright/internal/testenv"
)

func FuzzShellReadsWordsBack(f *testing.F) {
	for _, seed := range []string{"", "plain", "it's", "''", `\`, `\'`, "$(id) `id` ${HOME} ~ *", "a\nb\n", "-n", "é\xff", "#", `"`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if strings.Contains(text, "\x00") || len(text) > 10_000 {
			t.Skip("no argument can hold this")
		}
		command := exec.CommandContext(t.Context(), testenv.Program(t, "sh"), "-c", "printf '[%s]' "+shell.Join(text, text))
		command.Dir = t.TempDir()
		output, err := command.Output()
		if want := strings.Repeat("["+text+"]", 2); err != nil || string(output) != want {
			t.Errorf("the shell read %q (%v), want %q", output, err, want)
		}
	})
}
