package manifest

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"runtime"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-sched/berth/internal/kube/kinds"
)

// Read reads all the input. If that has mistakes, the error is an Errors that holds them all.
func Read(ctx context.Context, opts Options) (*Input, error) {
	return read(ctx, opts, chunkSize)
}

// A job is a chunk on its way through a worker.
type job struct {
	chunk chunk
	done  chan *harvest
}

func read(ctx context.Context, opts Options, runSize int) (*Input, error) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	newHarvester := func() *harvester {
		return &harvester{namespace: cmp.Or(opts.Namespace, metav1.NamespaceDefault), decoder: newDecoder()}
	}

	// Every job goes to both channels. The second keeps the order, and bounds what is in flight.
	workers := min(runtime.GOMAXPROCS(0), 8)
	toDecode, inOrder := make(chan job, 8*workers), make(chan job, 8*workers)
	for range workers {
		go func() {
			h := newHarvester()
			for j := range toDecode {
				if ctx.Err() == nil {
					j.done <- h.read(j.chunk, nil)
				}
			}
		}()
	}
	var splitErr error
	spare := make(chan []byte, cap(inOrder))
	go func() {
		defer close(inOrder)
		defer close(toDecode)
		splitErr = splitter{opts: opts, runSize: runSize, spare: spare, emit: func(c chunk) error {
			j := job{c, make(chan *harvest, 1)}
			select {
			case inOrder <- j:
				toDecode <- j
				return nil
			case <-ctx.Done():
				return errStopped
			}
		}}.all()
	}()

	c := newCollector(opts, newHarvester())
	for !c.hasGivenUp {
		j, more := receive(ctx, inOrder)
		if more {
			if h, ok := receive(ctx, j.done); ok {
				if c.add(h); len(c.waiting) == 0 && len(h.chunk.text) >= runSize && len(spare) < cap(spare) {
					spare <- h.chunk.text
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

// Decode decodes one object's JSON as strictly as Read does, but does not validate it.
func Decode(kind *kinds.Kind, text []byte) (kinds.Object, error) {
	if !json.Valid(text) {
		return nil, errors.New("not valid JSON")
	}
	obj, problems := newDecoder().decode(text, kind, false)
	var errs Errors
	for _, p := range problems {
		if !p.warning {
			errs = append(errs, &Error{Field: p.field, Message: p.message})
		}
	}
	if len(errs) > 0 {
		return nil, errs
	}
	return obj, nil
}
