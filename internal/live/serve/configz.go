package serve

import (
	"encoding/json"
	"net/http"

	"github.com/berth-sched/berth/internal/scheduler/profile"
)

// configz serves the configuration, without its secrets.
type configz func() (*profile.Completed, error)

func (complete configz) ServeHTTP(w http.ResponseWriter, _ *http.Request) {
	config, err := complete()
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	config.Redact()
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	_ = json.NewEncoder(w).Encode(map[string]*profile.Completed{"componentconfig": config}) // The reader may have gone.
}
