package cli

import (
	"errors"
	"fmt"
	"io"
	"strconv"

	"github.com/spf13/pflag"

	"github.com/berth-sched/berth/internal/kube/release"
	"github.com/berth-sched/berth/internal/live"
)

// versionFlag is kube-scheduler's --version.
type versionFlag struct{ asked, raw bool }

func (f *versionFlag) register(set *pflag.FlagSet) {
	set.VarPF(f, "version", "", "print the version as kube-scheduler does, and exit; --version=raw prints all of it").NoOptDefVal = "true"
}

func (f *versionFlag) Type() string { return "bool" }

func (f *versionFlag) String() string { return strconv.FormatBool(f.asked) }

func (f *versionFlag) Set(text string) (err error) {
	if f.raw = text == "raw"; f.raw {
		f.asked = true
	} else if f.asked, err = strconv.ParseBool(text); err != nil {
		return errors.New("it takes true, false or raw; --kubernetes-version chooses the release")
	}
	return nil
}

func (f *versionFlag) print(w io.Writer, asked release.Number) error {
	kubernetes, _ := release.Choose(asked, release.Number{})
	format := "Kubernetes %s\n"
	if f.raw {
		format = "%#v\n"
	}
	_, err := fmt.Fprintf(w, format, live.Version(kubernetes))
	return err
}
