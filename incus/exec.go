package incus

import (
	"context"
	"net/http"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/internal/pipeline"
)

// Command is a program to run in an instance. It gets no input.
type Command struct {
	// Args is the program and its arguments. No shell reads them.
	Args      []string
	Env       map[string]string
	SecretEnv map[string]rackwright.Secret
	// Dir is the working directory.
	Dir string
	// UID and GID default to root's.
	UID, GID uint32
}

// CommandResult is what a command left. Each output is bounded by
// Transport.MaxReplyBytes.
type CommandResult struct {
	ExitCode       int
	Stdout, Stderr []byte
}

// Exec runs a command in a running instance and collects its output. An exit
// code other than 0 is not an error; as in a shell, a missing program gives 127.
// If ctx ends first, the command goes on.
func (s *InstanceService) Exec(ctx context.Context, name string, command Command) (CommandResult, error) {
	c := s.client.WithMember("")
	request := c.request(http.MethodPost, "run a command in instance "+name, "instances", name, "exec")
	if len(command.Args) == 0 || command.Args[0] == "" {
		return CommandResult{}, invalid(request.Op, "Args names no program")
	}
	body := struct {
		Command      []string          `json:"command"`
		Environment  map[string]string `json:"environment"`
		Dir          string            `json:"cwd"`
		UID          uint32            `json:"user"`
		GID          uint32            `json:"group"`
		RecordOutput bool              `json:"record-output"`
	}{Command: command.Args, Dir: command.Dir, UID: command.UID, GID: command.GID, RecordOutput: true}
	body.Environment, request.Secrets = wireConfig(command.Env, command.SecretEnv)
	operation, err := c.run(ctx, request, body, WaitOptions{})
	// The server keeps the output until it is deleted, even that of a failed command.
	var files map[string]string
	_ = json.Unmarshal(operation.Metadata["output"], &files)
	defer c.deleteOutput(ctx, name, files)
	var result CommandResult
	exited := json.Unmarshal(operation.Metadata["return"], &result.ExitCode) == nil
	// The server fails the operation on these two codes, even for a script that has done half its work.
	if err != nil && (operation.Status != OperationFailed || result.ExitCode != 126 && result.ExitCode != 127) {
		return CommandResult{}, err
	}
	if !exited || files["1"] == "" || files["2"] == "" {
		return CommandResult{}, c.conn.pipe.Unreadable(request, "the server reported no exit code or output")
	}
	if result.Stdout, err = c.readOutput(ctx, name, files["1"]); err == nil {
		result.Stderr, err = c.readOutput(ctx, name, files["2"])
	}
	return result, err
}

func (c *Client) outputRequest(method, instance, file string) pipeline.Request {
	op := strings.ToLower(method) + " the output of a command that ran in instance " + instance
	return c.request(method, op, "instances", instance, "logs", "exec-output", lastName(file))
}

func (c *Client) readOutput(ctx context.Context, instance, file string) ([]byte, error) {
	reply, err := c.conn.pipe.Do(ctx, c.outputRequest(http.MethodGet, instance, file))
	if detail, ok := err.(*rackwright.Error); ok { //nolint:errorlint // fresh from the pipeline
		// Any other kind could suggest that the command did not run.
		return nil, &rackwright.Error{Kind: rackwright.ErrFailed, System: system, Op: detail.Op, Message: detail.Error()}
	}
	if err != nil {
		return nil, err
	}
	return reply.Body, nil
}

func (c *Client) deleteOutput(ctx context.Context, instance string, files map[string]string) {
	for _, file := range files {
		_ = c.write(ctx, c.outputRequest(http.MethodDelete, instance, file), nil) // a leftover file does not spoil the result
	}
}
