// Package storetest holds the one test suite that every store passes, [Run], and a store for other packages' tests, [Memory].
package storetest

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/lakefeed/lakefeed/internal/base/store"
)

// Run tests the contract of [store.Store]. open returns an empty store.
func Run(t *testing.T, open func(*testing.T) store.Store) {
	for name, test := range map[string]func(*testing.T, store.Store){
		"PutAndGet": putAndGet, "Large": large, "Absent": absent, "Create": create, "CreateRace": createRace,
		"Publish": publish, "TryPublish": tryPublish, "ListAndSweep": listAndSweep,
		"Upload": upload, "UploadUnreadable": uploadUnreadable, "Swap": swap, "SwapRace": swapRace, "TrySwap": trySwap,
		"PutAllAndDeleteAll": putAllAndDeleteAll,
	} {
		t.Run(name, func(t *testing.T) { test(t, open(t)) })
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func put(t *testing.T, s store.Store, key, content string) {
	t.Helper()
	must(t, s.Put(t.Context(), key, [][]byte{[]byte(content)}))
}

// mustPublish allows fs.ErrExist, since an attempt that follows a lost reply finds its own object.
func mustPublish(t *testing.T, s store.Store, from, to string) {
	t.Helper()
	if err := s.Publish(t.Context(), from, to); !errors.Is(err, fs.ErrExist) {
		must(t, err)
	}
}

func has(t *testing.T, s store.Store, key, want string) {
	t.Helper()
	got, err := s.Get(t.Context(), key, 0, -1)
	if err != nil || string(got) != want {
		t.Fatalf("%s is %q (%v), want %q", key, got, err, want)
	}
}

func putAndGet(t *testing.T, s store.Store) {
	const key = "größe/a b+c$%=/x"
	put(t, s, key, "first")
	must(t, s.Put(t.Context(), key, [][]byte{[]byte("012"), nil, []byte("3456")}))
	must(t, s.Sync(t.Context()))
	has(t, s, key, "0123456")
	if size, err := s.Size(t.Context(), key); size != 7 || err != nil {
		t.Errorf("size %d, %v", size, err)
	}
	for length, want := range map[int64]string{0: "", 3: "234", 100: "23456"} {
		if got, err := s.Get(t.Context(), key, 2, length); string(got) != want || err != nil {
			t.Errorf("%d bytes from 2 are %q (%v), want %q", length, got, err, want)
		}
	}
	put(t, s, "empty", "")
	has(t, s, "empty", "")
}

// large takes a multipart upload, with pieces that do not end where parts do.
func large(t *testing.T, s store.Store) {
	content := make([]byte, 17<<20+123)
	_, _ = rand.NewChaCha8([32]byte{}).Read(content)
	must(t, s.Put(t.Context(), "stage/1", slices.Collect(slices.Chunk(content, 3<<20+1))))
	mustPublish(t, s, "stage/1", "final")
	if got, err := s.Get(t.Context(), "final", 0, -1); err != nil || !bytes.Equal(got, content) {
		t.Errorf("got %d other bytes, %v", len(got), err)
	}
}

func upload(t *testing.T, s store.Store) {
	file := make([]byte, 17<<20+123)
	_, _ = rand.NewChaCha8([32]byte{1}).Read(file)
	for _, size := range []int64{int64(len(file)) - 5, 100_000, 0} {
		content := io.NewSectionReader(bytes.NewReader(file), 5, size)
		_, _ = content.Seek(0, io.SeekEnd) // Where the reader stands must not matter.
		must(t, s.Upload(t.Context(), "data/1", content))
		if got, err := s.Get(t.Context(), "data/1", 0, -1); err != nil || !bytes.Equal(got, file[5:5+size]) {
			t.Errorf("for %d bytes got %d others, %v", size, len(got), err)
		}
	}
}

var errDisk = errors.New("bad sector")

type badDisk struct{}

func (badDisk) ReadAt([]byte, int64) (int, error) { return 0, errDisk }

func uploadUnreadable(t *testing.T, s store.Store) {
	for _, size := range []int64{1000, 17 << 20} {
		for cause, file := range map[error]io.ReaderAt{errDisk: badDisk{}, io.EOF: bytes.NewReader(make([]byte, 999))} {
			err := s.Upload(t.Context(), "data/1", io.NewSectionReader(file, 0, size))
			if !errors.Is(err, store.ErrContent) || !errors.Is(err, cause) {
				t.Errorf("%d bytes that fail with %v: %v", size, cause, err)
			}
		}
	}
	if exists, err := store.Exists(t.Context(), s, "data/1"); exists || err != nil {
		t.Errorf("the object exists: %v, %v", exists, err)
	}
}

func swap(t *testing.T, s store.Store) {
	refuses := func(from string) {
		t.Helper()
		if err := s.Swap(t.Context(), "t/hint", []byte(from), []byte("wrong")); !errors.Is(err, store.ErrChanged) {
			t.Errorf("a swap from %q returned %v", from, err)
		}
	}
	refuses("")
	lists(t, s, "")
	put(t, s, "t/hint", "9")
	// A reply that was lost makes a repeated Swap find its own change.
	if err := s.Swap(t.Context(), "t/hint", []byte("9"), []byte("10")); !errors.Is(err, store.ErrChanged) {
		must(t, err)
	}
	refuses("9")
	refuses("1")
	has(t, s, "t/hint", "10")
	lists(t, s, "", store.Object{Key: "t/hint", Size: 2})
}

func swapRace(t *testing.T, s store.Store) { SwapRace(t, s, s, s, s, s, s) }

// SwapRace has writers of one place swap an object at the same time. Only one of them may succeed.
func SwapRace(t *testing.T, writers ...store.Store) {
	t.Helper()
	content := []byte("start")
	put(t, writers[0], "hint", string(content))
	for round := range byte(5) {
		won := make([]bool, len(writers))
		var group errgroup.Group
		for i, s := range writers {
			group.Go(func() error {
				err := s.Swap(t.Context(), "hint", content, []byte{round, byte(i)})
				won[i] = err == nil
				if errors.Is(err, store.ErrChanged) {
					return nil
				}
				return err
			})
		}
		must(t, group.Wait())
		var err error
		content, err = writers[0].Get(t.Context(), "hint", 0, -1)
		if err != nil || content[0] != round {
			t.Fatalf("round %d has left %v, %v", round, content, err)
		}
		winner := content[1]
		won[winner] = false
		if slices.Contains(won, true) {
			t.Errorf("writer %d's content is there, and another was told that it won: %v", winner, won)
		}
	}
}

func trySwap(t *testing.T, s store.Store) {
	must(t, store.TrySwap(t.Context(), s, "scratch/"))
	lists(t, s, "")
}

func absent(t *testing.T, s store.Store) {
	_, getErr := s.Get(t.Context(), "no/key", 0, -1)
	_, sizeErr := s.Size(t.Context(), "no/key")
	for name, err := range map[string]error{"Get": getErr, "Size": sizeErr, "Publish": s.Publish(t.Context(), "no/key", "to")} {
		if !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("%s: %v", name, err)
		}
	}
	must(t, s.Delete(t.Context(), "no/key"))
	must(t, s.Sweep(t.Context(), "no/"))
	lists(t, s, "")
}

func create(t *testing.T, s store.Store) {
	// A reply that was lost makes a repeated Create find its own object.
	if err := s.Create(t.Context(), "log/1", []byte("first")); !errors.Is(err, fs.ErrExist) {
		must(t, err)
	}
	if err := s.Create(t.Context(), "log/1", []byte("second")); !errors.Is(err, fs.ErrExist) {
		t.Errorf("the second Create returned %v", err)
	}
	has(t, s, "log/1", "first")
}

func createRace(t *testing.T, s store.Store) {
	for round := range 5 {
		key := fmt.Sprint("race/", round)
		won := make([]bool, 8)
		var group errgroup.Group
		for i := range won {
			group.Go(func() error {
				err := s.Create(t.Context(), key, []byte{byte(i)})
				won[i] = err == nil
				if errors.Is(err, fs.ErrExist) {
					return nil
				}
				return err
			})
		}
		must(t, group.Wait())
		content, err := s.Get(t.Context(), key, 0, -1)
		must(t, err)
		winner := content[0]
		won[winner] = false
		if slices.Contains(won, true) {
			t.Errorf("writer %d's object is there, and another was told that it won: %v", winner, won)
		}
	}
}

func publish(t *testing.T, s store.Store) {
	put(t, s, "stage/a b+c", "rows")
	mustPublish(t, s, "stage/a b+c", "größe/t $+/DM_DATE=1/x")
	must(t, s.Delete(t.Context(), "stage/a b+c"))
	has(t, s, "größe/t $+/DM_DATE=1/x", "rows")
	lists(t, s, "", store.Object{Key: "größe/t $+/DM_DATE=1/x", Size: 4})
}

// PublishKeepsTarget tests a store that can refuse to publish over an object, which not every server can.
func PublishKeepsTarget(t *testing.T, s store.Store) {
	t.Helper()
	put(t, s, "table/visible", "old rows")
	put(t, s, "stage/new", "new rows")
	if err := s.Publish(t.Context(), "stage/new", "table/visible"); !errors.Is(err, fs.ErrExist) {
		t.Errorf("Publish over an object returned %v", err)
	}
	has(t, s, "table/visible", "old rows")
	has(t, s, "stage/new", "new rows")
}

func tryPublish(t *testing.T, s store.Store) {
	must(t, store.TryPublish(t.Context(), s, "scratch/"))
	lists(t, s, "")
}

func listAndSweep(t *testing.T, s store.Store) {
	for _, key := range []string{"a/2", "a/10/x", "a.b", "ab/1"} {
		put(t, s, key, key)
	}
	lists(t, s, "a/", store.Object{Key: "a/10/x", Size: 6}, store.Object{Key: "a/2", Size: 3})
	must(t, s.Sweep(t.Context(), "a/"))
	lists(t, s, "", store.Object{Key: "a.b", Size: 3}, store.Object{Key: "ab/1", Size: 4})
}

func lists(t *testing.T, s store.Store, folder string, want ...store.Object) {
	t.Helper()
	got, err := s.List(t.Context(), folder)
	for i, object := range got {
		if time.Since(object.Modified).Abs() > time.Hour {
			t.Errorf("%s is listed as written at %s", object.Key, object.Modified)
		}
		got[i].Modified = time.Time{}
	}
	if err != nil || !slices.Equal(got, want) {
		t.Errorf("%q lists %v (%v), want %v", folder, got, err, want)
	}
}

func putAllAndDeleteAll(t *testing.T, s store.Store) {
	keys := []string{"a/old", "b/new", "größe/a b+c$%=<&>'/x"}
	put(t, s, "a/old", "before")
	put(t, s, "a/other", "kept")
	must(t, store.PutAll(t.Context(), s, keys, []byte("same")))
	must(t, s.Sync(t.Context()))
	put(t, s, keys[0], "its own")
	has(t, s, keys[0], "its own")
	for _, key := range keys[1:] {
		has(t, s, key, "same")
	}

	must(t, store.DeleteAll(t.Context(), s, append(keys, "never/written")))
	left, err := s.List(t.Context(), "")
	if err != nil || len(left) != 1 || left[0].Key != "a/other" {
		t.Fatalf("%v is left (%v), want only a/other", left, err)
	}
}
