package rancher

import (
	"context"
	"errors"
	"net/url"
	"regexp"
	"slices"
	"time"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/internal/records"
	"github.com/rackwright/rackwright/internal/wait"
)

// Registration is all that a host needs to join one cluster; see [JoinScript].
// Rancher 2.15 rotates the token, so fetch a registration for each deployment.
type Registration struct {
	ServerInfo
	// Cluster is the cluster's name, and ClusterID its ID.
	Cluster   string
	ClusterID string
	Token     rackwright.Secret
	// ExpiresAt is when Rancher will replace the token, or zero.
	ExpiresAt time.Time
	// AgentEnv is the environment that the cluster gives the agent's installer.
	AgentEnv []EnvVar
}

// registrationStage is a registration, or the reason that there is none yet.
type registrationStage struct {
	registration Registration
	pending      string
}

type registrationObject struct {
	Name        string `json:"name"`
	ClusterID   string `json:"clusterId"`
	Token       string `json:"token"`
	NodeCommand string `json:"nodeCommand"`
	ExpiresAt   string `json:"expiresAt"`
}

// WaitRegistration returns the cluster's registration, which Rancher makes a
// few seconds after the cluster. It only reads, and includes [Client.Preflight].
// A cluster that is not custom, or is being deleted, is [rackwright.ErrConflict].
func (s *ClusterService) WaitRegistration(ctx context.Context, name string, options WaitOptions) (Registration, error) {
	stage, err := s.registrations.read(ctx, name)
	if err == nil && stage.pending != "" || errors.Is(err, rackwright.ErrUnavailable) {
		goal := wait.Goal{For: "the registration token of cluster " + name, Progress: options.Progress}
		err = s.registrations.until(ctx, name, goal, func(next registrationStage, err error) (wait.State, error) {
			stage = next
			return wait.State{Done: stage.pending == "", Pending: stage.pending}, err
		})
	}
	if err != nil {
		return Registration{}, err
	}
	stage.registration.AgentEnv = slices.Clone(stage.registration.AgentEnv)
	return stage.registration, nil
}

func (s *ClusterService) fetchRegistration(ctx context.Context, name string) (registrationStage, error) {
	op := "get the registration token of cluster " + name
	cluster, err := s.objects.read(ctx, name)
	switch {
	case err != nil:
		return registrationStage{}, err
	case cluster.Metadata.Deleting():
		return registrationStage{}, beingDeleted(op, name)
	case !cluster.custom():
		return registrationStage{}, failure(rackwright.ErrConflict, op, "it is imported or has machine pools, and hosts can only join a custom cluster")
	case cluster.Status.ClusterName == "":
		return registrationStage{pending: "Rancher has not given the cluster an ID yet"}, nil
	}
	// Only the /v3 API fills in the token; Kubernetes has the placeholder "{token}".
	id := cluster.Status.ClusterName
	objects, err := records.Collect(collection[registrationObject](ctx, s.client, get(op, url.Values{"clusterId": {id}}, "v3", "clusterregistrationtokens")))
	if err != nil {
		return registrationStage{}, err
	}
	i := slices.IndexFunc(objects, func(o registrationObject) bool { return o.Name == "default-token" && o.ClusterID == id })
	if i < 0 {
		return registrationStage{pending: "Rancher has not created the registration token yet"}, nil
	}
	info, err := s.client.Preflight(ctx)
	if err != nil {
		return registrationStage{}, err
	}
	registration := Registration{ServerInfo: info, Cluster: name, ClusterID: id, Token: objects[i].token(), AgentEnv: cluster.agentEnv()}
	if registration.Token.IsZero() {
		return registrationStage{pending: "Rancher has not filled in the registration token yet"}, nil
	}
	registration.ExpiresAt, _ = time.Parse(time.RFC3339, objects[i].ExpiresAt) // absent unless tokens rotate
	return registrationStage{registration: registration}, nil
}

const tokenPlaceholder = "{token}"

var tokenArgument = regexp.MustCompile(` --token (\S+)`)

// token does not need the command, which stays empty for good if server-url
// was set only after the cluster was made.
func (o registrationObject) token() rackwright.Secret {
	token := o.Token
	if match := tokenArgument.FindStringSubmatch(o.NodeCommand); match != nil && (token == "" || token == tokenPlaceholder) {
		token = match[1]
	}
	if token == tokenPlaceholder {
		return rackwright.Secret{}
	}
	return rackwright.NewSecret(token)
}

func (o clusterObject) agentEnv() []EnvVar {
	variables := o.spec().AgentEnv
	if dir := o.Spec.RKEConfig.DataDirectories.SystemAgent; dir != "" {
		variables = append(variables, EnvVar{"CATTLE_AGENT_VAR_DIR", rackwright.NewSecret(dir)})
	}
	return variables
}
