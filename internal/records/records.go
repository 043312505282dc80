// Package records reads long JSON lists one bounded record at a time.
package records

import (
	"errors"
	"io"
	"iter"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// ErrTooLarge means that one record passed the limit.
var ErrTooLarge = errors.New("record too large")

// Decoder is a JSON decoder that fails when one record passes a limit.
type Decoder struct {
	*jsontext.Decoder
	source *limitedReader
}

// NewDecoder returns a decoder for body.
func NewDecoder(body io.Reader, maxRecordBytes int64, options json.Options) Decoder {
	source := &limitedReader{body: body, limit: maxRecordBytes}
	return Decoder{jsontext.NewDecoder(source, options), source}
}

// Each yields the records of the list whose "[" the decoder has just read.
func Each[T any](decoder Decoder, yield func(T) bool) error {
	var record, zero T
	for decoder.PeekKind() != ']' {
		record = zero // the last one's slices and maps belong to the caller
		if err := json.UnmarshalDecode(decoder.Decoder, &record); err != nil {
			return err
		}
		if !yield(record) {
			return nil
		}
		decoder.source.recordStart = decoder.InputOffset()
	}
	_, _ = io.CopyN(io.Discard, decoder.source.body, 4096) // reaching the end lets the connection be reused
	return nil
}

type limitedReader struct {
	body                     io.Reader
	limit, read, recordStart int64
}

func (r *limitedReader) Read(p []byte) (int, error) {
	room := r.limit - (r.read - r.recordStart)
	if room <= 0 {
		return 0, ErrTooLarge
	}
	n, err := r.body.Read(p[:min(int64(len(p)), room)])
	r.read += int64(n)
	return n, err
}

// Collect returns all of a list, or its first error.
func Collect[T any](list iter.Seq2[T, error]) ([]T, error) {
	var all []T
	for record, err := range list {
		if err != nil {
			return nil, err
		}
		all = append(all, record)
	}
	return all, nil
}
