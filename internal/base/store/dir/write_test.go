package dir

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
)

// Linux takes this path only on a file system such as NFS, so the stores' suite does not reach it.
func TestLookAndRename(t *testing.T) {
	from := filepath.Join(t.TempDir(), "from")
	to := filepath.Join(t.TempDir(), "to")
	for _, step := range []struct {
		content string
		want    error
	}{{"first", nil}, {"second", fs.ErrExist}} {
		if err := os.WriteFile(from, []byte(step.content), 0o600); err != nil {
			t.Fatal(err)
		}
		err := lookAndRename(from, to)
		got, _ := os.ReadFile(to)
		if !errors.Is(err, step.want) || string(got) != "first" {
			t.Errorf("moving the %s file gives %v, and leaves %q", step.content, err, got)
		}
	}
}

func TestPutManyWritesOneFile(t *testing.T) {
	root := t.TempDir()
	if err := New(root, "scratch").PutMany(t.Context(), []string{"a/1", "b/2"}, []byte("same")); err != nil {
		t.Fatal(err)
	}
	first, firstErr := os.Stat(filepath.Join(root, "a", "1"))
	second, secondErr := os.Stat(filepath.Join(root, "b", "2"))
	if firstErr != nil || secondErr != nil || !os.SameFile(first, second) {
		t.Errorf("the two keys are not links to one file (%v, %v)", firstErr, secondErr)
	}
}
