package rancher

import (
	"fmt"
	"strings"

	"github.com/rackwright/rackwright/cloudinit"
	"github.com/rackwright/rackwright/internal/shell"
)

// installPrelude takes the timeout in seconds and the directory of the files.
const installPrelude = `#!/bin/sh
# Installs Rancher. It is safe to run again.
set -eu
deadline=$(($(date +%%s) + %d))
files=%s

# step NAME COMMAND...: repeats the command until it succeeds or time is up.
step() {
  name=$1
  shift
  echo "rancher-install: $name"
  while left=$((deadline - $(date +%%s))) && [ "$left" -gt 0 ]; do
    if timeout -k 10 "$left" "$@"; then return 0; fi
    sleep 5
  done
  echo "rancher-install: failed, out of time to $name" >&2
  exit 1
}

# fetch URL: saves an installer, since piping one to a shell hides a failed download.
fetch() {
  step "download $1" curl -fsSL --proto '=https' --connect-timeout 20 --max-time 300 -o "$files/installer.sh" "$1"
}

if ! command -v curl >/dev/null; then
  echo "rancher-install: failed, curl is missing; add it to the image or to the cloud-config's packages" >&2
  exit 1
fi

`

// dockerSteps takes the image, then the arguments of docker create.
const dockerSteps = `if ! command -v docker >/dev/null; then
  if command -v apt-get >/dev/null; then
    step 'refresh the package index' apt-get -q update
    step 'install Docker' env DEBIAN_FRONTEND=noninteractive apt-get -q -y install docker.io
  else
    fetch https://get.docker.com
    step 'install Docker' sh "$files/installer.sh"
  fi
fi
if ! docker info >/dev/null 2>&1; then
  step 'start Docker' systemctl enable --now docker
fi
if ! docker container inspect rancher >/dev/null 2>&1; then
  step 'pull Rancher' docker pull -q %s
  step 'create the container' docker create %s
fi
step 'start the container' docker start rancher
step 'wait for Rancher' curl -fs --noproxy '*' --max-time 10 -o /dev/null http://127.0.0.1/ping
`

const (
	rke2Steps = `fetch https://get.rke2.io
step 'install RKE2' env INSTALL_RKE2_VERSION=%s sh "$files/installer.sh"
step 'start RKE2' systemctl enable --now rke2-server.service
PATH=/var/lib/rancher/rke2/bin:$PATH
`
	k3sSteps = `fetch https://get.k3s.io
step 'install K3s' env INSTALL_K3S_VERSION=%s sh "$files/installer.sh"
step 'start K3s' systemctl enable --now k3s.service
PATH=$PATH:/usr/local/bin:/opt/bin
`
	// chartSteps takes the distribution.
	chartSteps = `export KUBECONFIG=/etc/rancher/%[1]s/%[1]s.yaml

# chart NAME NAMESPACE DEPLOYMENT: hands a manifest to the cluster's Helm controller.
chart() {
  install -D -m 600 "$files/$1.yaml" "/var/lib/rancher/%[1]s/server/manifests/$1.yaml"
  step "wait for $1" kubectl --namespace "$2" rollout status "deployment/$3" --timeout=2m
}
`
	installDone = "echo 'rancher-install: done'\n"
)

func (s InstallSpec) scriptPrelude() string {
	return fmt.Sprintf(installPrelude, int64(s.Timeout.Seconds()), installDir)
}

func (s InstallSpec) dockerFiles() []cloudinit.File {
	// Docker takes the rest of each line as it stands, with no quoting.
	environment := "CATTLE_BOOTSTRAP_PASSWORD=" + s.BootstrapPassword.Reveal() + "\n"
	if s.publiclyTrusted() {
		environment += "CATTLE_AGENT_TLS_MODE=system-store\n"
	}
	return append([]cloudinit.File{installFile("rancher.env", environment)}, s.certificateFiles()...)
}

// certificateFiles have the names that Rancher looks for in its container.
func (s InstallSpec) certificateFiles() []cloudinit.File {
	var files []cloudinit.File
	if s.hasCertificate() {
		files = append(files, installFile("cert.pem", s.Certificate.ChainPEM), installFile("key.pem", s.Certificate.KeyPEM.Reveal()))
	}
	if s.Certificate.CAPEM != "" {
		files = append(files, installFile("cacerts.pem", s.Certificate.CAPEM))
	}
	return files
}

func (s InstallSpec) dockerScript() string {
	image := "rancher/rancher:v" + s.Version
	args := []string{
		"--name=rancher", "--privileged", "--restart=unless-stopped", "--publish=80:80", "--publish=443:443",
		"--volume=rancher:/var/lib/rancher", "--env-file=" + installDir + "/rancher.env",
	}
	for _, file := range s.certificateFiles() {
		args = append(args, "--volume="+file.Path+":/etc/rancher/ssl"+strings.TrimPrefix(file.Path, installDir)+":ro")
	}
	args = append(args, image)
	if s.LetsEncryptEmail != "" {
		args = append(args, "--acme-domain", s.Hostname)
	} else if s.publiclyTrusted() {
		args = append(args, "--no-cacerts")
	}
	return s.scriptPrelude() + fmt.Sprintf(dockerSteps, shell.Quote(image), shell.Join(args...)) + installDone
}

func (s InstallSpec) helmScript() string {
	steps := rke2Steps
	if s.Method == InstallK3s {
		steps = k3sSteps
	}
	script := s.scriptPrelude() + fmt.Sprintf(steps, shell.Quote("v"+s.KubernetesVersion)) + fmt.Sprintf(chartSteps, s.Method)
	if !s.hasCertificate() {
		// Rancher's chart makes an Issuer, which cert-manager's webhook must admit.
		script += "chart cert-manager cert-manager cert-manager-webhook\n"
	}
	return script + "chart rancher " + rancherNamespace + " rancher\n" + installDone
}
