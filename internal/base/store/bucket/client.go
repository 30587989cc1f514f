package bucket

import (
	"context"
	"crypto/md5"
	"encoding/base64"
	"io"
	"net/http"

	"github.com/lakefeed/lakefeed/internal/base/store"
)

// Client makes the requests of the S3 API on one bucket. It tries each only once, and returns a refusal as an [*APIError].
type Client interface {
	Put(ctx context.Context, key string, body Body, condition Condition) error
	// Copy returns the ETag in the reply's body, or "" if there is none. ifAbsent sends "If-None-Match: *".
	Copy(ctx context.Context, from, to string, ifAbsent bool) (etag string, err error)
	// Get takes an HTTP range such as "bytes=0-9", or "" for the whole object.
	Get(ctx context.Context, key, byteRange string) (body io.ReadCloser, etag string, err error)
	Head(ctx context.Context, key string) (size int64, err error)
	// List calls visit with the entries of every page, until that returns false. A reply that holds no listing is an error.
	List(ctx context.Context, query store.Query, visit func(store.Entry) bool) error
	Delete(ctx context.Context, key string) error
	// DeleteMany takes up to 1,000 keys, and returns those that the reply lists as deleted.
	DeleteMany(ctx context.Context, keys []string) (deleted []string, err error)

	BeginUpload(ctx context.Context, key string) (id string, err error)
	PutPart(ctx context.Context, key, id string, number int, body Body) (etag string, err error)
	// CompleteUpload returns the ETag in the reply's body, or "" if there is none.
	CompleteUpload(ctx context.Context, key, id string, etags []string) (etag string, err error)
	AbortUpload(ctx context.Context, key, id string) error
	// Uploads returns the ids of the unfinished uploads of one key.
	Uploads(ctx context.Context, key string) ([]string, error)
}

// Condition says when a write may happen. The zero value means always.
type Condition struct {
	// IfAbsent sends "If-None-Match: *".
	IfAbsent bool
	// IfMatch is an ETag as the same client's Get returned it, to send as If-Match.
	IfMatch string
}

// ErrNoResult is a reply of 200 whose body lacks the result. S3 sends that status before it begins a copy
// or joins an upload's parts, so only the body says that it has finished. The request is tried again.
var ErrNoResult = &APIError{Status: http.StatusOK, Code: "IncompleteReply", Message: "the reply ended before its result"}

// requireResult returns a request's error, or ErrNoResult if it has neither an error nor a result.
func requireResult(result string, err error) error {
	if err == nil && result == "" {
		return ErrNoResult
	}
	return err
}

// Body is the content of an object or of a part.
type Body struct {
	Content *io.SectionReader
	// MD5 is the value for Content-MD5. A bucket with Object Lock requires a checksum, and this is the one
	// that every store knows. Several reject the newer x-amz-checksum headers and trailers.
	MD5 string
}

func newBody(content *io.SectionReader) (Body, error) {
	sum := md5.New()
	if err := store.CopyContent(sum, content); err != nil {
		return Body{}, err
	}
	// A client moves the position of its reader, so each request gets its own.
	fromStart := io.NewSectionReader(content, 0, content.Size())
	return Body{Content: fromStart, MD5: base64.StdEncoding.EncodeToString(sum.Sum(nil))}, nil
}

func readerOf(pieces ...[]byte) *io.SectionReader {
	content := store.Pieces(pieces)
	return io.NewSectionReader(content, 0, content.Size())
}
