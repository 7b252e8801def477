package manifest

import (
	"bytes"
	"cmp"
	"errors"
	"slices"

	batchv1 "k8s.io/api/batch/v1"

	"github.com/berth-sched/berth/internal/input/manifest/decode"
	"github.com/berth-sched/berth/internal/input/manifest/jsoncursor"
	"github.com/berth-sched/berth/internal/kube/kinds"
)

const cronJobKind = "CronJob"

// A CronJob is not played, but a Job may be made from it by hand. Its template is decoded only then.
type CronJob struct {
	namespace, name string
	source          Source
	fact            bool
	text            []byte
}

// cronJobOf returns nil for any other object.
func cronJobOf(head header, text []byte, namespace string, source Source) *CronJob {
	if head.Kind != cronJobKind || head.Group() != batchv1.GroupName {
		return nil
	}
	return &CronJob{cmp.Or(head.namespace, namespace), head.name, source, head.hasUID, bytes.Clone(text)}
}

// FindCronJob returns the last of this name, or nil.
func FindCronJob(cronJobs []*CronJob, namespace, name string) *CronJob {
	for _, c := range slices.Backward(cronJobs) {
		if c.namespace == namespace && c.name == name {
			return c
		}
	}
	return nil
}

// JobTemplate decodes the template as strictly as Read would a Job. It does not validate it.
func (c *CronJob) JobTemplate() (*batchv1.JobTemplateSpec, error) {
	const path = "spec.jobTemplate"
	object, cursor := describe(cronJobKind, c.namespace, c.name), jsoncursor.Cursor{Text: c.text}
	for _, step := range []string{"spec", "jobTemplate"} {
		if _, found := cursor.Enter(step); !found || cursor.Peek() != '{' {
			return nil, &Error{c.source, object, path, errors.New("missing")}
		}
	}
	start := cursor.At
	obj, problems := decode.NewDecoder().Decode(cursor.Skip(), kinds.Job, c.fact)
	var errs Errors
	for _, p := range problems {
		if !p.Warning {
			errs = append(errs, &Error{c.source.at(c.text, start+p.Offset), object, path + "." + p.Field, p.Err})
		}
	}
	if len(errs) > 0 {
		return nil, errs
	}
	job := obj.(*batchv1.Job)
	return &batchv1.JobTemplateSpec{ObjectMeta: job.ObjectMeta, Spec: job.Spec}, nil
}
