//go:build agents

package realagents

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/laneq/laneq/internal/modeltest"
	"github.com/laneq/laneq/redisq"
)

// resultOf plays a turn in which the model makes one tool call, and returns what the tool answered.
func (r *rig) resultOf(id string, f modeltest.Function) string {
	r.Helper()
	r.send(id)
	r.model.Next().UseTools(f)
	call := r.model.Next()
	call.Answer("ok")
	r.ends(id, redisq.Completed)
	return string(call.Last().Content)
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func TestByDefaultNoToolTouchesTheWorkersFiles(t *testing.T) {
	forEachAgent(t, func(t *testing.T, a agent) {
		r := newRig(t, a)
		w := r.worker()
		private, made := filepath.Join(w.workspace, "private"), filepath.Join(w.workspace, "made")
		write(t, private, "contents-of-private")
		for i, f := range []modeltest.Function{
			a.shell("cat private; touch made"),
			function("read", object{"path": private}),
			function("write", object{"path": made, "content": "x"}),
		} {
			if result := r.resultOf(fmt.Sprint(i), f); strings.Contains(result, "contents-of-private") || exists(made) {
				t.Errorf("%s worked: %s", f.Name, result)
			}
		}
	})
}

// A patch that does not apply tells what a file holds, even in a read-only sandbox.
func TestByDefaultCodexsOwnModelsCannotReadThroughAPatch(t *testing.T) {
	for access, reads := range map[string]bool{"none": false, "read-only": true} {
		t.Run(access, func(t *testing.T) {
			r := newRig(t, codex)
			w := r.worker(object{"model": "gpt-6.3-astra", "access": access})
			write(t, filepath.Join(w.workspace, "private"), "contents\n")
			patch := encode("*** Begin Patch\n*** Update File: private\n@@\n-a guess\n+x\n*** End Patch")
			result := r.resultOf("A", modeltest.Function{Name: codeTool, Arguments: "text(await tools.apply_patch(" + patch + "))"})
			if strings.Contains(result, "Failed to find expected lines") != reads {
				t.Errorf("result: %s", result)
			}
		})
	}
}

func TestAConversationLosesItsShellWithTheConfiguration(t *testing.T) {
	forEachAgent(t, func(t *testing.T, a agent) {
		r := newRig(t, a)
		made := filepath.Join(t.TempDir(), "made")
		trusting := r.worker(a.withShell)
		if r.resultOf("A", a.shell("touch "+made)); os.Remove(made) != nil {
			t.Fatal("the shell did not work when it was allowed")
		}
		trusting.Term()
		trusting.Wait()
		r.worker()
		if r.resultOf("B", a.shell("touch "+made)); exists(made) {
			t.Error("the shell still works")
		}
	})
}

func TestAShellSeesNoneOfLaneqsVariables(t *testing.T) {
	forEachAgent(t, func(t *testing.T, a agent) {
		r := newRig(t, a)
		r.worker(a.withShell)
		env := r.resultOf("A", a.shell("env"))
		if !strings.Contains(env, "PATH=") || strings.Contains(env, "LANEQ_") || strings.Contains(env, "redis://") || strings.Contains(env, "hush") {
			t.Errorf("environment: %s", env)
		}
	})
}

func TestCodexsApprovalsAreDeclinedUntilTurnedOn(t *testing.T) {
	for _, approve := range []bool{false, true} {
		t.Run(fmt.Sprint(approve), func(t *testing.T) {
			r := newRig(t, codex)
			w := r.worker(object{"access": "read-only", "approve": approve})
			result := r.resultOf("A", function("exec_command", object{
				"cmd": "touch made", "sandbox_permissions": "require_escalated", "justification": "to write",
			}))
			if exists(filepath.Join(w.workspace, "made")) != approve {
				t.Errorf("result: %s", result)
			}
		})
	}
}

func TestCodexsSandboxFollowsTheAccess(t *testing.T) {
	for access, writes := range map[string]bool{"read-only": false, "workspace-write": true} {
		t.Run(access, func(t *testing.T) {
			r := newRig(t, codex)
			w := r.worker(object{"access": access})
			before, _ := os.ReadFile(filepath.Join(w.home, "config.toml"))
			result := r.resultOf("A", codex.shell("echo it-ran; touch made"))
			if after, _ := os.ReadFile(filepath.Join(w.home, "config.toml")); string(after) != string(before) {
				t.Errorf("the operator's configuration was changed to:\n%s", after)
			}
			if !strings.Contains(result, "it-ran") || exists(filepath.Join(w.workspace, "made")) != writes {
				t.Errorf("result: %s", result)
			}
		})
	}
}

func TestTextThatLooksLikeACommandReachesTheModel(t *testing.T) {
	forEachAgent(t, func(t *testing.T, a agent) {
		r := newRig(t, a)
		r.worker(object{"instructions": "Speak like a sailor."})
		r.send("/compact")
		call := r.call(" /compact")
		if !strings.Contains(strings.Join(call.Transcript(), ""), "Speak like a sailor.") {
			t.Error("the instructions are missing")
		}
		call.Answer("ok")
		r.ends("/compact", redisq.Completed)
	})
}

func TestByDefaultCodexTakesOnlyTheLoginFromTheUsersHome(t *testing.T) {
	r := newRig(t, codex)
	personal := filepath.Join(r.userHome, ".codex")
	if err := os.Mkdir(personal, 0o700); err != nil {
		t.Fatal(err)
	}
	write(t, filepath.Join(personal, "auth.json"), `{"auth_mode": "apikey", "OPENAI_API_KEY": "dummy-login"}`)
	write(t, filepath.Join(personal, "config.toml"), `developer_instructions = "my-own-notes"`)
	command := []string{"codex"}
	for _, setting := range []string{
		"analytics.enabled=false", "feedback.enabled=false", "check_for_update_on_startup=false",
		"features.model_catalog_lookup=false", "model_provider=test",
		fmt.Sprintf(`model_providers.test={name="test", base_url=%q, requires_openai_auth=true}`, serveResponses(t, r.model.URL)),
	} {
		command = append(command, "--config", setting)
	}
	r.worker(object{"home": "", "dir": "", "workspace": "", "model": "scripted", "command": command})
	r.send("A")
	call := r.call("A")
	if got := call.Header.Get("Authorization"); got != "Bearer dummy-login" || strings.Contains(strings.Join(call.Transcript(), ""), "my-own-notes") {
		t.Errorf("authorization %q, instructions %q", got, call.Texts("developer"))
	}
	call.Answer("a")
	r.ends("A", redisq.Completed)
}
