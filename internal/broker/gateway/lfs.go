package gateway

import (
	"io"
	"net/http"
	"net/url"

	"github.com/go-json-experiment/json"

	"wardgate/policy"
)

// MaxLFSBatch is the size of the largest request or response of LFS's batch API that is understood.
const MaxLFSBatch = 4 << 20

const (
	lfsBatchPath = "/info/lfs/objects/batch"
	lfsLocksPath = "/info/lfs/locks/verify" // lists locks, and changes none
	lfsType      = "application/vnd.git-lfs+json"
)

// IsLFSBatch reports whether r asks where to upload or download objects.
func (r *Request) IsLFSBatch() bool {
	return r.Method == http.MethodPost && r.mayEndIn(lfsBatchPath) && !r.mayPush()
}

// isLFSDownload reports whether a batch can be shown to ask for downloads.
func (r *Request) isLFSDownload(body io.Reader) bool {
	if body == nil || r.Query != "" || !r.endsIn(lfsBatchPath) || mediaType(r.Header) != lfsType {
		return false
	}
	var batch struct {
		Operation string `json:"operation"`
		Objects   any    `json:"objects"`
		Transfers any    `json:"transfers"`
		Ref       any    `json:"ref"`
		HashAlgo  any    `json:"hash_algo"`
	}
	text, err := r.readContent(body, MaxLFSBatch)
	return err == nil && json.Unmarshal(text, &batch, json.RejectUnknownMembers(true)) == nil &&
		batch.Operation == "download"
}

func (r *Request) listsLFSLocks() bool {
	return r.Method == http.MethodPost && r.endsIn(lfsLocksPath) && r.Query == "" && mediaType(r.Header) == lfsType
}

// LFSAction is a request that the response to a batch has told the client to make.
type LFSAction struct {
	Method string
	Host   string // without the port
	Target string // the path and the query
}

// LFSActions lists the actions in the response to a batch. The batch of a fetch has only downloads.
func LFSActions(response []byte, operation policy.Operation) (actions []LFSAction) {
	var batch struct {
		Objects []struct {
			Actions map[string]struct {
				Href string `json:"href"`
			} `json:"actions"`
		} `json:"objects"`
	}
	if json.Unmarshal(response, &batch) != nil {
		return nil
	}
	methods := map[string]string{"download": http.MethodGet}
	if operation == policy.Push {
		methods = map[string]string{"upload": http.MethodPut, "verify": http.MethodPost}
	}
	for _, object := range batch.Objects {
		for name, action := range object.Actions {
			if u, err := url.Parse(action.Href); err == nil && methods[name] != "" {
				actions = append(actions, LFSAction{Method: methods[name], Host: u.Hostname(), Target: u.RequestURI()})
			}
		}
	}
	return actions
}
