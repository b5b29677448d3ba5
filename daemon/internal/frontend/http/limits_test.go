package http

import (
	"bytes"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/mcpmux/mcpmux/internal/access"
)

func TestASessionExpiresWithoutADelete(t *testing.T) {
	withRig(t, func(_ *testing.T, r *rig) {
		session := r.post(http.StatusOK, "", initialize)
		time.Sleep(idleTime - time.Second)
		r.wantSessions(1)
		time.Sleep(time.Second)
		r.wantSessions(0)

		r.post(http.StatusOK, session, ping)
		r.wantSessions(1)
		time.Sleep(storedTime + time.Second)
		r.post(http.StatusNotFound, session, ping)
	})
}

func TestAnOpenStreamKeepsItsSessionAndIsNeverSilentForLong(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		stream := r.listen(r.post(http.StatusOK, "", initialize))
		for began := time.Now(); time.Since(began) < 2*idleTime; {
			waiting, comment := time.Now(), make([]byte, 3)
			if must(io.ReadFull(stream, comment)); string(comment) != ":\n\n" || time.Since(waiting) > commentTime {
				t.Fatalf("got %q after %v", comment, time.Since(waiting))
			}
		}
		r.wantSessions(1)
		_ = stream.Close()
		time.Sleep(idleTime)
		r.wantSessions(0)
	})
}

func TestOnlyTheLatestIdleSessionsKeepTheirServers(t *testing.T) {
	withRig(t, func(_ *testing.T, r *rig) {
		var sessions []string
		for range 25 {
			sessions = append(sessions, r.post(http.StatusOK, "", initialize))
			time.Sleep(time.Second)
		}
		r.wantSessions(25)
		time.Sleep(graceTime)
		r.wantSessions(mostIdle)
		r.post(http.StatusOK, sessions[24], ping)
		r.wantSessions(mostIdle)
		r.post(http.StatusOK, sessions[0], ping)
		r.wantSessions(mostIdle + 1)
	})
}

func TestTheLimitOfSessions(t *testing.T) {
	withRig(t, func(_ *testing.T, r *rig) {
		oldest := r.post(http.StatusOK, "", initialize)
		time.Sleep(time.Second)
		newest := ""
		for range maxSessions - 1 {
			newest = r.post(http.StatusOK, "", initialize)
		}
		r.post(http.StatusTooManyRequests, "", initialize)

		own := r.token
		r.token = must(access.Create(r.options.Layout, access.Token{Name: "other"}))
		r.Reload()
		r.post(http.StatusOK, "", initialize)

		r.token = own
		time.Sleep(idleTime + time.Second)
		r.post(http.StatusOK, "", initialize)
		r.post(http.StatusNotFound, oldest, ping)
		r.post(http.StatusOK, newest, ping)
	})
}

func TestTheLimitOfOpenRequests(t *testing.T) {
	withRig(t, func(_ *testing.T, r *rig) {
		session := r.post(http.StatusOK, "", initialize)
		(*r.bearers.Load())[access.Hash(r.token)].openRequests.Add(maxOpenRequests - 1)
		stream := r.listen(session)
		r.post(http.StatusTooManyRequests, session, ping)
		_ = stream.Close()
		r.wantSessions(1)
		r.post(http.StatusOK, session, ping)
	})
}

func TestASlowClientLosesItsConnectionAndHoldsUpNobody(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		session := r.post(http.StatusOK, "", initialize)
		var whole bytes.Buffer
		_ = r.request(http.MethodPost, session, ping).Write(&whole)
		for _, slow := range []struct {
			part, want string
			sent       int
			limit      time.Duration
		}{
			{"headers", "", 30, headerTime},
			{"body", "400 Bad Request", whole.Len() - 1, bodyTime},
			{"response", "", whole.Len(), readTime},
		} {
			conn, began := r.dial(), time.Now()
			must(conn.Write(whole.Bytes()[:slow.sent]))
			r.post(http.StatusOK, session, ping)
			if slow.part == "response" {
				time.Sleep(slow.limit + time.Millisecond)
			}
			got := string(must(io.ReadAll(conn)))
			if took := time.Since(began); !strings.Contains(got, slow.want) || strings.Contains(got, "200 OK") || took > slow.limit+2*time.Second {
				t.Errorf("with slow %s it got %q after %v", slow.part, got, took)
			}
		}
	})
}
