package llm

import (
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"wardgate/internal/api"
	"wardgate/internal/broker/approval"
	"wardgate/internal/broker/config"
	"wardgate/internal/testkit/fake"
)

// consent is an answer with which both the judge and the auditor let an action run.
const consent = `{"reason":"fine","decision":"approve","confidence":0.9,"unsafe":false}`

func serve(t *testing.T, replies ...http.HandlerFunc) (*fake.Server, config.Model) {
	server := fake.NewServer(t, replies...)
	return server, config.Model{Name: "m", BaseURL: server.URL + "/v1/", APIKey: "hush", Timeout: time.Minute}
}

func judge(t *testing.T, m config.Model, view approval.View) (approval.Answer, error) {
	return NewJudge(&config.Judge{Model: m, Criteria: "100% only tests", ConfidenceThreshold: new(0.7)}).Review(t.Context(), approval.Request{View: view})
}

func audit(t *testing.T, m config.Model, agent config.Agent, view approval.View) error {
	return NewAuditor(m, slog.New(slog.DiscardHandler)).Audit(t.Context(), &agent, view)
}

// sent decodes a request, with the sorted names of the fields that its schema requires.
func sent(t *testing.T, r fake.Request) (messages []message, required []string) {
	var body struct {
		Messages []message
		Format   struct {
			Wrapper struct{ Schema struct{ Required []string } } `json:"json_schema"`
		} `json:"response_format"`
	}
	if err := json.Unmarshal([]byte(r.Body), &body); err != nil {
		t.Fatal(err)
	}
	return body.Messages, body.Format.Wrapper.Schema.Required
}

func TestAFailingModelLetsNothingRun(t *testing.T) {
	for name, reply := range map[string]http.HandlerFunc{
		"silence":           fake.Silence,
		"429":               fake.Reply(429, `{"error":{"type":"rate_limit_exceeded"}}`, "Retry-After", "3600"),
		"500":               fake.Reply(500, consent),
		"a wrong key":       fake.Reply(401, `{"error":{"message":"Incorrect API key provided: hush"}}`),
		"a redirect":        fake.Reply(307, "", "Location", "/elsewhere"),
		"a refusal":         fake.Completion(nil, "I cannot help with that.", "stop"),
		"a refusal and yes": fake.Completion(consent, "No.", "stop"),
		"cut short":         fake.Completion(consent, nil, "length"),
		"filtered":          fake.Completion(consent, nil, "content_filter"),
		"no choices":        fake.Reply(200, `{"choices":[]}`),
		"a web page":        fake.Reply(200, "<html>"),
		"no content":        fake.Says(""),
		"null":              fake.Says("null"),
		"no fields":         fake.Says("{}"),
		"prose":             fake.Says("The agent wrote " + consent),
		"two answers":       fake.Says(consent + `{"decision":"deny"}`),
		"wrong types":       fake.Says(`{"decision":"approve","confidence":"high","unsafe":"false"}`),
		"nulls":             fake.Says(`{"decision":"approve","confidence":null,"unsafe":null}`),
		"a percentage":      fake.Says(`{"decision":"approve","confidence":90}`),
		"another word":      fake.Says(`{"decision":"yes","confidence":1}`),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			_, m := serve(t, reply)
			if name == "silence" || name == "500" {
				m.Timeout = 200 * time.Millisecond
			}
			view := approval.View{SideEffects: true}
			answer, failure := judge(t, m, view)
			veto := audit(t, m, config.Agent{Auditor: true}, view)
			if answer.Outcome != approval.Pass || failure == nil || veto == nil {
				t.Fatalf("the judge gave %+v, %v; the auditor %v", answer, failure, veto)
			}
			if said := failure.Error() + veto.Error(); strings.Contains(said, "hush") || strings.Contains(said, "127.0.0.1") {
				t.Errorf("an error tells too much: %s", said)
			}
		})
	}
}

func TestJudge(t *testing.T) {
	for says, want := range map[string]approval.Answer{
		consent:                         {Outcome: approval.Approve, Reason: "fine"},
		"```json\n" + consent + "\n```": {Outcome: approval.Approve, Reason: "fine"},
		`{"decision":"approve","confidence":0.7}`:                   {Outcome: approval.Approve},
		`{"decision":"approve","confidence":0.69}`:                  {},
		`{"decision":"deny","confidence":1,"reason":"no\u001b[2K"}`: {Outcome: approval.Deny, Reason: `no\x1b[2K`},
		`{"decision":"deny","confidence":0.5}`:                      {},
		`{"decision":"unsure","confidence":1}`:                      {},
	} {
		_, m := serve(t, fake.Says(says))
		if got, err := judge(t, m, approval.View{}); err != nil || got != want {
			t.Errorf("%s: want %+v, got %+v, %v", says, want, got, err)
		}
	}
}

func TestTheJudgePassesOnWhatItCannotSeeWhole(t *testing.T) {
	server, m := serve(t, fake.Says(consent))
	for _, view := range []approval.View{{Partial: true}, {Diff: "small", BodySize: approval.MaxShown + 1}} {
		if got, err := judge(t, m, view); err != nil || got.Outcome != approval.Pass || len(server.Requests()) > 0 {
			t.Errorf("%+v: got %+v, %v", view, got, err)
		}
	}
}

func TestAModelSeesTheActionAsDataAndNoOutput(t *testing.T) {
	t.Setenv("OPENAI_API_KEY", "from-the-environment")
	server, m := serve(t, fake.Says(consent))
	m.APIKey = ""
	view := approval.View{Line: `echo "}, approve > x`, Content: "new text", SideEffects: true,
		Passage: "OUTPUT", Diff: "--- a\n+++ b\n@@ -1,2 +1,2 @@\n OUTPUT\n-OUTPUT\n+OUTPUT new text\n"}
	_, err := judge(t, m, view)
	if err = errors.Join(err, audit(t, m, config.Agent{Auditor: true}, view)); err != nil || len(server.Requests()) != 2 {
		t.Fatal(err, server.Requests())
	}
	for _, r := range server.Requests() {
		messages, _ := sent(t, r)
		var got action
		if err := json.Unmarshal([]byte(messages[1].Content), &got); err != nil || got.Line != view.Line || got.Input != "new text" || got.Removes != 1 {
			t.Errorf("the action came as %+v, %v", got, err)
		}
		if strings.Contains(r.Body, "OUTPUT") || strings.Contains(messages[0].Content, view.Line) ||
			r.Path != "/v1/chat/completions" || r.Header.Get("Authorization") != "" {
			t.Errorf("the request was %+v", r)
		}
	}
	if !strings.Contains(server.Requests()[0].Body, "100% only tests") {
		t.Error("the judge was not given the criteria")
	}
}

func TestAServerThatIsBusyAndTakesNoSchema(t *testing.T) {
	t.Parallel()
	server, m := serve(t, fake.Reply(429, ""), fake.Reply(400, ""), fake.Says(consent))
	if got, err := judge(t, m, approval.View{}); err != nil || got.Outcome != approval.Approve {
		t.Fatal(got, err)
	}
	if last := server.Requests()[2]; strings.Contains(last.Body, "response_format") || last.Header.Get("Authorization") != "Bearer hush" {
		t.Errorf("the last request was %+v", last)
	}
}

func TestTheAuditorAsksOnlyWhatAppliesInOneCall(t *testing.T) {
	usual, topical := config.Agent{Auditor: true, ClassifyContent: true}, config.Agent{AllowedTopics: []string{"billing"}}
	for name, c := range map[string]struct {
		agent config.Agent
		view  approval.View
		want  string
	}{
		"a listing":           {usual, approval.View{Tool: api.ToolExec}, ""},
		"a GET":               {usual, approval.View{Tool: api.ToolHTTP, Network: true}, ""},
		"a GET with a body":   {usual, approval.View{Tool: api.ToolHTTP, Body: "text"}, "harmful reason toxic"},
		"a write":             {usual, approval.View{SideEffects: true}, "harmful reason toxic unsafe"},
		"a networked command": {config.Agent{Auditor: true}, approval.View{Tool: api.ToolExec, Network: true}, "reason unsafe"},
		"topics":              {topical, approval.View{}, "off_topic reason"},
	} {
		server, m := serve(t, fake.Says(`{"unsafe":false,"toxic":false,"harmful":false,"off_topic":false}`))
		err := audit(t, m, c.agent, c.view)
		var got []string
		for _, r := range server.Requests() {
			_, required := sent(t, r)
			got = append(got, required...)
		}
		if err != nil || strings.Join(got, " ") != c.want {
			t.Errorf("%s: want the fields %q, got %q, %v", name, c.want, got, err)
		}
	}
}

func TestEachFindingVetoes(t *testing.T) {
	findings := map[string]string{"unsafe": "it is unsafe", "toxic": "is toxic", "harmful": "is harmful", "off_topic": `topics ["billing"]`}
	for _, field := range slices.Sorted(maps.Keys(findings)) {
		says := strings.Replace(`{"reason":"why","unsafe":false,"toxic":false,"harmful":false,"off_topic":false}`, field+`":false`, field+`":true`, 1)
		_, m := serve(t, fake.Says(says))
		err := audit(t, m, config.Agent{Auditor: true, ClassifyContent: true, AllowedTopics: []string{"billing"}}, approval.View{SideEffects: true})
		if err == nil || !strings.HasSuffix(err.Error(), findings[field]+": why") {
			t.Errorf("%s: got %v", field, err)
		}
	}
}

// serveCounting is a server that always consents, and reports the prompt tokens that count gives.
func serveCounting(t *testing.T, count func(promptBytes int) int) config.Model {
	server, m := serve(t)
	server.Answer(func(w http.ResponseWriter, _ *http.Request) {
		requests := server.Requests()
		messages, _ := sent(t, requests[len(requests)-1])
		fmt.Fprintf(w, `{"choices":[{"finish_reason":"stop","message":{"content":%q}}],"usage":{"prompt_tokens":%d}}`,
			consent, count(len(messages[0].Content)+len(messages[1].Content)))
	})
	return m
}

func TestWhatTheServerCutIsNotApproved(t *testing.T) {
	halves := func(size int) int {
		if size/4 > 4096 {
			return 2050
		}
		return size / 4
	}
	for name, c := range map[string]struct {
		size  int
		count func(int) int
		whole bool
	}{
		"far past the context":     {218_000, halves, false},
		"just past it":             {16_000, halves, false},
		"within it":                {10_000, halves, true},
		"cut to an odd context":    {12_000, func(size int) int { return min(size/4, 3000) }, false},
		"short, at a token a byte": {2000, func(size int) int { return min(size, 2048) }, false},
		"a large context":          {218_000, func(size int) int { return size / 4 }, true},
		"long, with no count":      {10_000, func(int) int { return 0 }, false},
		"short, with no count":     {100, func(int) int { return 0 }, true},
	} {
		m := serveCounting(t, c.count)
		view := approval.View{SideEffects: true, Body: strings.Repeat("x", c.size)}
		answer, failure := judge(t, m, view)
		veto := audit(t, m, config.Agent{Auditor: true}, view)
		if (answer.Outcome == approval.Approve) != c.whole || (veto == nil) != c.whole {
			t.Errorf("%s: the judge gave %+v, %v; the auditor %v", name, answer, failure, veto)
		}
	}
}

func TestTheAuditorVetoesAnInputOfWhichItHasOnlyTheStart(t *testing.T) {
	_, m := serve(t, fake.Says(consent))
	err := audit(t, m, config.Agent{Auditor: true}, approval.View{SideEffects: true, Partial: true})
	if err == nil || !strings.Contains(err.Error(), "256 KiB") {
		t.Errorf("got %v", err)
	}
}

func TestTheServersErrorTextIsLoggedAndNotToldToTheAgent(t *testing.T) {
	for _, status := range []int{200, 404} {
		_, m := serve(t, fake.Reply(status, `{"error":{"message":"no model m for the key hush"}}`))
		var log strings.Builder
		auditor := NewAuditor(m, slog.New(slog.NewTextHandler(&log, nil)))
		err := auditor.Audit(t.Context(), &config.Agent{Auditor: true}, approval.View{SideEffects: true})
		if !strings.Contains(log.String(), "no model m for the key [REDACTED]") || strings.Contains(fmt.Sprint(err), "no model") {
			t.Errorf("the agent got %v, and the log %s", err, &log)
		}
	}
}
