package cli

import (
	"fmt"
	"log"
	"log/slog"
	"os"
	"regexp"
	"sync"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"

	"github.com/lakefeed/lakefeed/internal/base/fault"
)

// logging is standard error, which log lines share with a progress bar.
type logging struct {
	// terminal says that a person is watching.
	terminal bool
	// json says that --log-format is json.
	json bool
	mu   sync.Mutex
	bar  *progressbar.ProgressBar
}

// startLogging sets up the default logger. A rehearsal logs only warnings, since it commits nothing.
func startLogging(s *settings, rehearsal bool) *logging {
	l := &logging{terminal: term.IsTerminal(int(os.Stderr.Fd()))}
	var level slog.Level
	_ = level.UnmarshalText([]byte(s.choice("log-level", "debug", "info", "warn", "error"))) // choice reports a wrong one.
	if rehearsal {
		level = max(level, slog.LevelWarn)
	}
	if s.choice("log-format", "text", "json") == "json" {
		l.terminal = false
		l.json = true
		slog.SetDefault(slog.New(slog.NewJSONHandler(l, &slog.HandlerOptions{Level: level})))
		return l
	}
	log.SetOutput(l)
	slog.SetLogLoggerLevel(level)
	if l.terminal {
		log.SetFlags(0)
	}
	return l
}

// Write clears the progress bar and writes a log line in its place. The bar is drawn again at its next tick.
func (l *logging) Write(line []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.bar != nil {
		_ = l.bar.Clear()
	}
	return os.Stderr.Write(line)
}

// setBar starts to share standard error with a progress bar or, with nil, clears the bar away.
func (l *logging) setBar(bar *progressbar.ProgressBar) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.bar != nil {
		_ = l.bar.Clear()
	}
	l.bar = bar
}

// drawBar shows a label and the bytes that have been read.
func (l *logging) drawBar(label string, bytes int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.bar.Describe(label)
	_ = l.bar.Set64(bytes) // This fails only if a file has grown past the bar's end.
}

// reportError prints the error that ends the program, in the log's format.
func reportError(err error) {
	if _, isJSON := slog.Default().Handler().(*slog.JSONHandler); isJSON {
		slog.Error(withoutKeys(err.Error()), "hint", withoutKeys(fault.HintOf(err)), "status", int(fault.StatusOf(err)))
		return
	}
	fmt.Fprintln(os.Stderr, withoutKeys(fault.Message(err)))
}

// pemKey matches a private key, even one that is cut short or has been through a URL.
var pemKey = regexp.MustCompile(`(?is)-----BEGIN[^-]*PRIVATE[^-]*-----.*?(-----END[^-]*-----|$)`)

// withoutKeys hides a key that was pasted in place of its file's name. Any error about a setting may quote its value.
func withoutKeys(message string) string { return pemKey.ReplaceAllString(message, "(a private key)") }
