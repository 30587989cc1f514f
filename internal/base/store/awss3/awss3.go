// Package awss3 is the only package that imports aws-sdk-go-v2.
//
// [New] returns a client for package bucket. [LoadSettings] finds the user's region, endpoint and credentials, for either client.
package awss3

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"github.com/aws/smithy-go"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/lakefeed/lakefeed/internal/base/store"
	"github.com/lakefeed/lakefeed/internal/base/store/bucket"
)

type client struct {
	api        *s3.Client
	bucket     *string
	encryption types.ServerSideEncryption
	kmsKey     *string
	class      types.StorageClass
}

// New returns a client of the bucket.
func New(config bucket.Config) bucket.Client {
	options := s3.Options{
		Region:       config.Region,
		UsePathStyle: config.ByPath(),
		Retryer:      aws.NopRetryer{}, // store.Retry repeats requests.
		HTTPClient: &http.Client{
			Transport:     config.Transport,
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		},
		// Several stores reject the SDK's own checksums. Content-MD5 guards the bytes instead.
		RequestChecksumCalculation: aws.RequestChecksumCalculationWhenRequired,
		ResponseChecksumValidation: aws.ResponseChecksumValidationWhenRequired,
		Credentials: aws.CredentialsProviderFunc(func(ctx context.Context) (aws.Credentials, error) {
			c, err := config.Credentials(ctx)
			return aws.Credentials{AccessKeyID: c.AccessKey, SecretAccessKey: c.SecretKey, SessionToken: c.Token}, err
		}),
	}
	if config.Endpoint != nil {
		options.BaseEndpoint = new(config.Endpoint.String())
	}
	c := &client{
		api:        s3.New(options),
		bucket:     &config.Bucket,
		encryption: types.ServerSideEncryption(config.Encryption),
		class:      types.StorageClass(config.StorageClass),
	}
	if config.KMSKey != "" {
		c.kmsKey = &config.KMSKey
	}
	return c
}

// asAPIError turns an error that has an HTTP status into a [*bucket.APIError], and leaves any other as it is.
func asAPIError(err error) error {
	response, answered := errors.AsType[*awshttp.ResponseError](err)
	if !answered || response.HTTPStatusCode() == 0 {
		return err
	}
	refused := &bucket.APIError{Status: response.HTTPStatusCode(), Message: response.Err.Error()}
	if api, ok := errors.AsType[smithy.APIError](err); ok {
		refused.Code = api.ErrorCode()
		refused.Message = api.ErrorMessage()
	}
	return refused
}

// ifNoneMatch returns the header's value, or nil to leave it out.
func ifNoneMatch(ifAbsent bool) *string {
	if ifAbsent {
		return new("*")
	}
	return nil
}

func (c *client) Put(ctx context.Context, key string, body bucket.Body, condition bucket.Condition) error {
	var ifMatch *string
	if condition.IfMatch != "" {
		ifMatch = &condition.IfMatch
	}
	_, err := c.api.PutObject(ctx, &s3.PutObjectInput{
		Bucket: c.bucket, Key: &key, IfNoneMatch: ifNoneMatch(condition.IfAbsent), IfMatch: ifMatch,
		Body: body.Content, ContentLength: new(body.Content.Size()), ContentMD5: &body.MD5,
		ServerSideEncryption: c.encryption, SSEKMSKeyId: c.kmsKey,
	})
	return asAPIError(err)
}

func (c *client) Copy(ctx context.Context, from, to string, ifAbsent bool) (string, error) {
	source := (&url.URL{Path: *c.bucket + "/" + from}).EscapedPath()
	// A plus sign is legal in a path, but S3 reads it as a space here.
	source = strings.ReplaceAll(source, "+", "%2B")
	out, err := c.api.CopyObject(ctx, &s3.CopyObjectInput{
		Bucket: c.bucket, Key: &to, CopySource: &source, IfNoneMatch: ifNoneMatch(ifAbsent),
		ServerSideEncryption: c.encryption, SSEKMSKeyId: c.kmsKey, StorageClass: c.class,
	})
	if err != nil || out.CopyObjectResult == nil {
		return "", asAPIError(err)
	}
	return aws.ToString(out.CopyObjectResult.ETag), nil
}

func (c *client) Get(ctx context.Context, key, byteRange string) (io.ReadCloser, string, error) {
	input := &s3.GetObjectInput{Bucket: c.bucket, Key: &key}
	if byteRange != "" {
		input.Range = &byteRange
	}
	out, err := c.api.GetObject(ctx, input)
	if err != nil {
		return nil, "", asAPIError(err)
	}
	return out.Body, aws.ToString(out.ETag), nil
}

func (c *client) Head(ctx context.Context, key string) (int64, error) {
	out, err := c.api.HeadObject(ctx, &s3.HeadObjectInput{Bucket: c.bucket, Key: &key})
	if err != nil {
		return 0, asAPIError(err)
	}
	return aws.ToInt64(out.ContentLength), nil
}

func (c *client) List(ctx context.Context, query store.Query, visit func(store.Entry) bool) error {
	input := &s3.ListObjectsV2Input{Bucket: c.bucket, Prefix: &query.Prefix}
	if query.After != "" {
		input.StartAfter = &query.After
	}
	if query.OneLevel {
		input.Delimiter = new("/")
	}
	for pages := s3.NewListObjectsV2Paginator(c.api, input); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return asAPIError(err)
		}
		// The SDK takes an empty body for an empty listing.
		if page.Name == nil && page.IsTruncated == nil && len(page.Contents) == 0 {
			return bucket.ErrNoResult
		}
		for _, entry := range entriesOf(page) {
			if !visit(entry) {
				return nil
			}
		}
	}
	return nil
}

func entriesOf(page *s3.ListObjectsV2Output) (entries []store.Entry) {
	for _, listed := range page.Contents {
		object := store.Object{Key: aws.ToString(listed.Key), Size: aws.ToInt64(listed.Size), Modified: aws.ToTime(listed.LastModified)}
		entries = append(entries, store.Entry{Object: object, ETag: aws.ToString(listed.ETag)})
	}
	for _, folder := range page.CommonPrefixes {
		entries = append(entries, store.Entry{Object: store.Object{Key: aws.ToString(folder.Prefix)}})
	}
	return entries
}

func (c *client) Delete(ctx context.Context, key string) error {
	_, err := c.api.DeleteObject(ctx, &s3.DeleteObjectInput{Bucket: c.bucket, Key: &key})
	return asAPIError(err)
}

func (c *client) DeleteMany(ctx context.Context, keys []string) (deleted []string, _ error) {
	objects := make([]types.ObjectIdentifier, len(keys))
	for i := range keys {
		objects[i].Key = &keys[i]
	}
	// Many stores require Content-MD5 here, which the SDK no longer sends by itself.
	withMD5 := s3.WithAPIOptions(smithyhttp.AddContentChecksumMiddleware)
	out, err := c.api.DeleteObjects(ctx, &s3.DeleteObjectsInput{Bucket: c.bucket, Delete: &types.Delete{Objects: objects}}, withMD5)
	if err != nil {
		return nil, asAPIError(err)
	}
	for _, object := range out.Deleted {
		deleted = append(deleted, aws.ToString(object.Key))
	}
	return deleted, nil
}

func (c *client) BeginUpload(ctx context.Context, key string) (string, error) {
	out, err := c.api.CreateMultipartUpload(ctx, &s3.CreateMultipartUploadInput{
		Bucket: c.bucket, Key: &key, ServerSideEncryption: c.encryption, SSEKMSKeyId: c.kmsKey,
	})
	if err != nil {
		return "", asAPIError(err)
	}
	return aws.ToString(out.UploadId), nil
}

func (c *client) PutPart(ctx context.Context, key, id string, number int, body bucket.Body) (string, error) {
	out, err := c.api.UploadPart(ctx, &s3.UploadPartInput{
		Bucket: c.bucket, Key: &key, UploadId: &id, PartNumber: new(int32(number)),
		Body: body.Content, ContentLength: new(body.Content.Size()), ContentMD5: &body.MD5,
	})
	if err != nil {
		return "", asAPIError(err)
	}
	return aws.ToString(out.ETag), nil
}

func (c *client) CompleteUpload(ctx context.Context, key, id string, etags []string) (string, error) {
	parts := make([]types.CompletedPart, len(etags))
	for i := range etags {
		parts[i] = types.CompletedPart{PartNumber: new(int32(i + 1)), ETag: &etags[i]}
	}
	out, err := c.api.CompleteMultipartUpload(ctx, &s3.CompleteMultipartUploadInput{
		Bucket: c.bucket, Key: &key, UploadId: &id, MultipartUpload: &types.CompletedMultipartUpload{Parts: parts},
	})
	if err != nil {
		return "", asAPIError(err)
	}
	return aws.ToString(out.ETag), nil
}

func (c *client) AbortUpload(ctx context.Context, key, id string) error {
	_, err := c.api.AbortMultipartUpload(ctx, &s3.AbortMultipartUploadInput{Bucket: c.bucket, Key: &key, UploadId: &id})
	return asAPIError(err)
}

func (c *client) Uploads(ctx context.Context, key string) (ids []string, _ error) {
	out, err := c.api.ListMultipartUploads(ctx, &s3.ListMultipartUploadsInput{Bucket: c.bucket, Prefix: &key})
	if err != nil {
		return nil, asAPIError(err)
	}
	for _, upload := range out.Uploads {
		if aws.ToString(upload.Key) == key {
			ids = append(ids, aws.ToString(upload.UploadId))
		}
	}
	return ids, nil
}
