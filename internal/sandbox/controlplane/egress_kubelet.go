package controlplane

import (
	"bufio"
	"io"
	"net"
	"net/http"
	"strings"
)

// lacking has, for the first word of each path of the kubelet's API, what follows from there being no container.
var lacking = map[string]string{
	"containerLogs": "there are no logs; kubectl describe shows a pod's state and events",
	"exec":          "there is nothing to run a command in",
	"attach":        "there is nothing to attach to",
	"portForward":   "there is no port to forward to",
}

// answerAsKubelet refuses one request. Bad Request is the status whose text the API server hands on unchanged.
func answerAsKubelet(conn net.Conn) {
	defer conn.Close()
	request, err := http.ReadRequest(bufio.NewReader(conn))
	if err != nil {
		return
	}
	verb, _, _ := strings.Cut(strings.TrimPrefix(request.URL.Path, "/"), "/")
	consequence, known := lacking[verb]
	if !known {
		consequence = "its kubelets serve nothing"
	}
	message := noContainer + ", so " + consequence
	response := http.Response{
		StatusCode: http.StatusBadRequest, ProtoMajor: 1, ProtoMinor: 1, Close: true,
		Header: http.Header{"Content-Type": {"text/plain; charset=utf-8"}},
		Body:   io.NopCloser(strings.NewReader(message)), ContentLength: int64(len(message)),
	}
	_ = response.Write(conn) // If this fails, nobody is left to tell.
}
