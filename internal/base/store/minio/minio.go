// Package minio is the only package of the program that imports minio-go. [New] returns a client for package bucket.
package minio

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
	"github.com/minio/minio-go/v7/pkg/encrypt"

	"github.com/lakefeed/lakefeed/internal/base/store"
	"github.com/lakefeed/lakefeed/internal/base/store/bucket"
)

type client struct {
	api        *minio.Core
	bucket     string
	encryption encrypt.ServerSide
	class      string
}

// New returns a client of the bucket.
func New(config bucket.Config) (bucket.Client, error) {
	endpoint := cmp.Or(config.Endpoint, &url.URL{Scheme: "https", Host: "s3.amazonaws.com"})
	options := &minio.Options{
		Creds:        credentials.New(provider(config.Credentials)),
		Secure:       endpoint.Scheme == "https",
		Region:       config.Region,
		Transport:    config.Transport,
		BucketLookup: minio.BucketLookupDNS,
		MaxRetries:   1, // This means one attempt. store.Retry repeats requests.
	}
	if config.ByPath() {
		options.BucketLookup = minio.BucketLookupPath
	}
	api, err := minio.NewCore(endpoint.Host, options)
	if err != nil {
		return nil, err
	}
	c := &client{api: api, bucket: config.Bucket, class: config.StorageClass}
	switch config.Encryption {
	case "AES256":
		c.encryption = encrypt.NewSSE()
	case "aws:kms":
		c.encryption, err = encrypt.NewSSEKMS(config.KMSKey, nil)
	}
	return c, err
}

// provider hands minio-go the credentials of the AWS chain. That caches and renews them, so minio-go must ask every time.
type provider func(context.Context) (bucket.Credentials, error)

func (p provider) IsExpired() bool { return true }

func (p provider) RetrieveWithCredContext(*credentials.CredContext) (credentials.Value, error) {
	return p.Retrieve()
}

func (p provider) Retrieve() (credentials.Value, error) {
	c, err := p(context.Background())
	return credentials.Value{AccessKeyID: c.AccessKey, SecretAccessKey: c.SecretKey, SessionToken: c.Token, SignerType: credentials.SignatureV4}, err
}

// asAPIError turns a refusal into a [*bucket.APIError], and leaves any other error as it is.
func asAPIError(err error) error {
	if response, ok := errors.AsType[minio.ErrorResponse](err); ok {
		// With no status, the library itself has refused the request.
		return &bucket.APIError{Status: cmp.Or(response.StatusCode, http.StatusBadRequest), Code: response.Code, Message: response.Message}
	}
	return err
}

// sha256Hex lets a request sign its body as a whole. Otherwise the library sends signed chunks, which not every store reads.
func sha256Hex(body bucket.Body) (string, error) {
	sum := sha256.New()
	err := store.CopyContent(sum, body.Content)
	return hex.EncodeToString(sum.Sum(nil)), err
}

func (c *client) Put(ctx context.Context, key string, body bucket.Body, condition bucket.Condition) error {
	sum, err := sha256Hex(body)
	if err != nil {
		return err
	}
	options := minio.PutObjectOptions{ServerSideEncryption: c.encryption, DisableContentSha256: true}
	if condition.IfAbsent {
		options.SetMatchETagExcept("*")
	}
	if condition.IfMatch != "" {
		options.SetMatchETag(strings.Trim(condition.IfMatch, `"`)) // The library adds the quotes.
	}
	_, err = c.api.PutObject(ctx, c.bucket, key, body.Content, body.Content.Size(), body.MD5, sum, options)
	return asAPIError(err)
}

func (c *client) Copy(ctx context.Context, from, to string, ifAbsent bool) (string, error) {
	headers := http.Header{}
	if c.encryption != nil {
		c.encryption.Marshal(headers)
	}
	if c.class != "" {
		headers.Set("X-Amz-Storage-Class", c.class)
	}
	if ifAbsent {
		headers.Set("If-None-Match", "*")
	}
	// The library sends what it calls metadata as headers.
	metadata := map[string]string{}
	for name := range headers {
		metadata[name] = headers.Get(name)
	}
	copied, err := c.api.CopyObject(ctx, c.bucket, from, c.bucket, to, metadata, minio.CopySrcOptions{}, minio.PutObjectOptions{})
	return copied.ETag, asAPIError(err)
}

func (c *client) Get(ctx context.Context, key, byteRange string) (io.ReadCloser, string, error) {
	var options minio.GetObjectOptions
	if byteRange != "" {
		options.Set("Range", byteRange)
	}
	body, info, _, err := c.api.GetObject(ctx, c.bucket, key, options)
	return body, info.ETag, asAPIError(err)
}

func (c *client) Head(ctx context.Context, key string) (int64, error) {
	info, err := c.api.StatObject(ctx, c.bucket, key, minio.StatObjectOptions{})
	return info.Size, asAPIError(err)
}

func (c *client) List(ctx context.Context, query store.Query, visit func(store.Entry) bool) error {
	options := minio.ListObjectsOptions{Prefix: query.Prefix, StartAfter: query.After, Recursive: !query.OneLevel}
	for listed := range c.api.ListObjectsIter(ctx, c.bucket, options) {
		if listed.Err != nil {
			return asAPIError(listed.Err)
		}
		object := store.Object{Key: listed.Key, Size: listed.Size, Modified: listed.LastModified}
		if !visit(store.Entry{Object: object, ETag: listed.ETag}) {
			return nil
		}
	}
	// The listing ends without an error when its context does.
	return ctx.Err()
}

func (c *client) Delete(ctx context.Context, key string) error {
	return asAPIError(c.api.RemoveObject(ctx, c.bucket, key, minio.RemoveObjectOptions{}))
}

func (c *client) DeleteMany(ctx context.Context, keys []string) (deleted []string, _ error) {
	objects := make([]minio.ObjectInfo, len(keys))
	for i, key := range keys {
		objects[i].Key = key
	}
	results, err := c.api.RemoveObjectsWithIter(ctx, c.bucket, slices.Values(objects), minio.RemoveObjectsOptions{})
	if err != nil {
		return nil, asAPIError(err)
	}
	for result := range results {
		if result.Err != nil {
			return nil, asAPIError(result.Err)
		}
		deleted = append(deleted, result.ObjectName)
	}
	return deleted, nil
}

func (c *client) BeginUpload(ctx context.Context, key string) (string, error) {
	id, err := c.api.NewMultipartUpload(ctx, c.bucket, key, minio.PutObjectOptions{ServerSideEncryption: c.encryption})
	return id, asAPIError(err)
}

func (c *client) PutPart(ctx context.Context, key, id string, number int, body bucket.Body) (string, error) {
	sum, err := sha256Hex(body)
	if err != nil {
		return "", err
	}
	part, err := c.api.PutObjectPart(ctx, c.bucket, key, id, number, body.Content, body.Content.Size(),
		minio.PutObjectPartOptions{Md5Base64: body.MD5, Sha256Hex: sum, DisableContentSha256: true})
	return part.ETag, asAPIError(err)
}

func (c *client) CompleteUpload(ctx context.Context, key, id string, etags []string) (string, error) {
	parts := make([]minio.CompletePart, len(etags))
	for i, etag := range etags {
		parts[i] = minio.CompletePart{PartNumber: i + 1, ETag: etag}
	}
	completed, err := c.api.CompleteMultipartUpload(ctx, c.bucket, key, id, parts, minio.PutObjectOptions{})
	return completed.ETag, asAPIError(err)
}

func (c *client) AbortUpload(ctx context.Context, key, id string) error {
	return asAPIError(c.api.AbortMultipartUpload(ctx, c.bucket, key, id))
}

func (c *client) Uploads(ctx context.Context, key string) (ids []string, _ error) {
	result, err := c.api.ListMultipartUploads(ctx, c.bucket, key, "", "", "", 1000)
	for _, upload := range result.Uploads {
		if upload.Key == key {
			ids = append(ids, upload.UploadID)
		}
	}
	return ids, asAPIError(err)
}
