// Package scrape reads the secure port of a scheduler that a test or benchmark has started on loopback.
package scrape

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"

	"k8s.io/client-go/rest"
)

// A Port is a scheduler's secure port, as one user sees it.
type Port struct {
	Number int
	// User supplies the credentials.
	User *rest.Config
}

// Get returns the status and body of a path.
func (p Port) Get(ctx context.Context, path string) (int, string, error) {
	config := rest.CopyConfig(p.User)
	// The serving certificate is self-signed, as kube-scheduler's is.
	config.Insecure, config.CAData, config.CAFile = true, nil, ""
	client, err := rest.HTTPClientFor(config)
	if err != nil {
		return 0, "", err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, fmt.Sprintf("https://127.0.0.1:%d%s", p.Number, path), nil)
	if err != nil {
		return 0, "", err
	}
	// An idle connection keeps goroutines alive in the scheduler, which tests would take for a leak.
	request.Close = true
	response, err := client.Do(request)
	if err != nil {
		return 0, "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	return response.StatusCode, string(body), err
}

// Text returns the body of a path that must answer 200.
func (p Port) Text(ctx context.Context, path string) (string, error) {
	status, body, err := p.Get(ctx, path)
	if err == nil && status != http.StatusOK {
		err = fmt.Errorf("%s: %d %s", path, status, body)
	}
	return body, err
}

// Metrics maps each series, written as /metrics writes it, to its value.
func (p Port) Metrics(ctx context.Context) (map[string]float64, error) {
	text, err := p.Text(ctx, "/metrics")
	if err != nil {
		return nil, err
	}
	return Parse(text)
}

// Parse maps each series in the text of /metrics to its value.
func Parse(text string) (metrics map[string]float64, err error) {
	metrics = map[string]float64{}
	for line := range strings.Lines(text) {
		if space := strings.LastIndexByte(line, ' '); space > 0 && line[0] != '#' {
			if metrics[line[:space]], err = strconv.ParseFloat(strings.TrimSpace(line[space:]), 64); err != nil {
				return nil, err
			}
		}
	}
	return metrics, nil
}
