package manifest

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"runtime"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-sched/berth/internal/input/manifest/decode"
	"github.com/berth-sched/berth/internal/input/manifest/split"
	"github.com/berth-sched/berth/internal/kube/kinds"
)

// Read reads all the input. If that has mistakes, the error is an Errors that holds them all.
func Read(ctx context.Context, opts Options) (*Input, error) {
	return read(ctx, opts, split.DefaultChunkSize)
}

// A job is a chunk on its way through a worker.
type job struct {
	chunk split.Chunk
	done  chan *parsedChunk
}

func read(ctx context.Context, opts Options, chunkSize int) (*Input, error) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	newParser := func() *parser {
		return &parser{namespace: cmp.Or(opts.Namespace, metav1.NamespaceDefault), decoder: decode.NewDecoder()}
	}

	// Every job goes to both channels. The second keeps the order, and bounds what is in flight.
	workers := min(runtime.GOMAXPROCS(0), 8)
	toDecode, inOrder := make(chan job, 8*workers), make(chan job, 8*workers)
	for range workers {
		go func() {
			p := newParser()
			for j := range toDecode {
				if ctx.Err() == nil {
					j.done <- p.parse(j.chunk, nil)
				}
			}
		}()
	}
	var splitErr error
	spare := make(chan []byte, cap(inOrder))
	go func() {
		defer close(inOrder)
		defer close(toDecode)
		splitErr = split.Splitter{
			Cluster: opts.Cluster, Files: opts.Files, Recursive: opts.Recursive, Stdin: opts.Stdin, Kustomize: opts.Kustomize,
			ChunkSize: chunkSize, Spare: spare, Emit: func(c split.Chunk) error {
				j := job{c, make(chan *parsedChunk, 1)}
				select {
				case inOrder <- j:
					toDecode <- j
					return nil
				case <-ctx.Done():
					return split.ErrStopped
				}
			},
		}.Run()
	}()

	c := newCollector(opts, newParser())
	for !c.stopped {
		j, more := receive(ctx, inOrder)
		if more {
			if parsed, ok := receive(ctx, j.done); ok {
				// The text can be used again, unless the collector still holds it.
				if c.add(parsed); len(c.waiting) == 0 && len(parsed.chunk.Text) >= chunkSize && len(spare) < cap(spare) {
					spare <- parsed.chunk.Text
				}
			}
		}
		switch {
		case ctx.Err() != nil:
			return nil, ctx.Err()
		case !more && splitErr != nil:
			return nil, splitErr
		case !more:
			return c.finish()
		}
	}
	return c.finish()
}

// receive gives up when ctx ends, because the splitter may be waiting for a terminal or a pipe.
func receive[T any](ctx context.Context, from <-chan T) (value T, ok bool) {
	select {
	case value, ok = <-from:
	case <-ctx.Done():
	}
	return value, ok
}

// Decode decodes one object's JSON as an API server does, to which a null in a map is an empty value.
// It is as strict as Read, but does not validate the object.
func Decode(kind *kinds.Kind, text []byte) (kinds.Object, error) { return decodeOne(kind, text, false) }

// DecodeKnown is Decode, but a field that berth does not know is a mistake in a custom resource too.
func DecodeKnown(kind *kinds.Kind, text []byte) (kinds.Object, error) {
	return decodeOne(kind, text, true)
}

func decodeOne(kind *kinds.Kind, text []byte, onlyKnown bool) (kinds.Object, error) {
	if !json.Valid(text) {
		return nil, errors.New("not valid JSON")
	}
	decoder := decode.NewDecoder()
	decoder.KeepNulls, decoder.OnlyKnown = true, onlyKnown
	obj, problems := decoder.Decode(text, kind, false)
	var errs Errors
	for _, p := range problems {
		if !p.Warning {
			errs = append(errs, &Error{Field: p.Field, Err: p.Err})
		}
	}
	if len(errs) > 0 {
		return nil, errs
	}
	return obj, nil
}
