package live

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"k8s.io/apimachinery/pkg/version"
	"k8s.io/client-go/kubernetes"

	"github.com/berth-sched/berth/internal/kube/release"
)

// releaseCheckPeriod is how soon an upgrade of the API server is noticed.
const releaseCheckPeriod = 10 * time.Second

func serverRelease(ctx context.Context, client kubernetes.Interface) (release.Number, error) {
	request := client.Discovery().RESTClient().Get().AbsPath("/version").Timeout(10 * time.Second)
	body, err := request.DoRaw(ctx)
	if errors.Is(err, context.DeadlineExceeded) {
		// This may be the first request, whose time went on a login that is now done.
		body, err = request.DoRaw(ctx)
	}
	var info version.Info
	if err == nil {
		err = json.Unmarshal(body, &info)
	}
	if err != nil {
		return release.Number{}, err
	}
	return release.ParseNumber(info.GitVersion)
}

// watchRelease sends the API server's release whenever it is another than the last. One that does not answer has not changed.
func watchRelease(ctx context.Context, client kubernetes.Interface, last release.Number, changes chan<- release.Number) {
	ticker := time.NewTicker(releaseCheckPeriod)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		if number, err := serverRelease(ctx, client); err == nil && number != last {
			select {
			case <-ctx.Done():
			case changes <- number:
				last = number
			}
		}
	}
}

// follow takes note of the API server's release, which is zero if that is not known.
func (s *scheduler) follow(server release.Number) {
	s.nominatesForVolumes = !server.IsZero() && release.Nearest(server).Has(release.BindingClearsNomination)
	chosen, warning := release.Choose(s.options.Kubernetes, server)
	if warning != "" {
		s.log.Warn(warning)
	}
	s.engine.SetKubernetes(chosen)
	s.metrics.decidesAs(chosen)
	s.log.Info("Deciding as kube-scheduler does", "kubernetesVersion", chosen.String())
}
