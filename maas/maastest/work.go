package maastest

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/rackwright/rackwright/maas"
)

// move changes a machine's status, which cancels work in progress.
func (r *region) move(m *machine, status maas.Status) {
	r.log(m, "DEBUG", "Node changed status", "From '"+m.status.String()+"' to '"+status.String()+"'")
	m.previous, m.status, m.onSwitchOn = m.status, status, nil
	m.epoch++
}

// force is move for a test's own changes, which keeps the other fields plausible.
func (r *region) force(m *machine, status maas.Status, owner string) {
	switch status {
	case maas.StatusNew, maas.StatusReady, maas.StatusBroken, maas.StatusRetired, maas.StatusMissing,
		maas.StatusFailedCommissioning, maas.StatusFailedTesting:
		r.disown(m)
	case maas.StatusDeploying, maas.StatusDeployed, maas.StatusFailedDeployment:
		m.series = cmp.Or(m.series, r.defaultSeries())
		m.kernel, m.poweredOn = kernelOf(m.series), true
		m.assignAddresses()
		fallthrough
	default:
		m.owner = cmp.Or(owner, Admin)
	}
	r.move(m, status)
	if oneOf(status, maas.StatusCommissioning, maas.StatusTesting, maas.StatusDeploying, maas.StatusDeployed, maas.StatusReleasing) {
		r.log(m, "INFO", status.String(), "")
	}
}

func (r *region) disown(m *machine) {
	r.setAgent(m, "")
	m.owner, m.series, m.kernel, m.ephemeral, m.locked, m.poweredOn = "", "", "", false, false, false
	clear(m.annotations)
	m.resetNetwork()
}

var failureOf = map[maas.Status]maas.Status{
	maas.StatusCommissioning: maas.StatusFailedCommissioning,
	maas.StatusDeploying:     maas.StatusFailedDeployment,
	maas.StatusReleasing:     maas.StatusFailedReleasing,
	maas.StatusDiskErasing:   maas.StatusFailedDiskErasing,
}

// after finishes the machine's present work later, unless it is cancelled or doomed.
func (r *region) after(m *machine, duration time.Duration, finish func()) {
	epoch := m.epoch
	r.server.front.After(duration, func() {
		defer r.server.lock()()
		if m.epoch != epoch {
			return
		}
		if i := slices.IndexFunc(r.dooms, func(d doom) bool { return d.strikes(m) }); i >= 0 {
			r.log(m, "ERROR", "Marking node failed", r.dooms[i].reason)
			r.move(m, failureOf[m.status])
			return
		}
		finish()
	})
}

// boot is after for work that the machine must be switched on for.
func (r *region) boot(m *machine, duration time.Duration, finish func()) {
	start := func() {
		m.poweredOn = true
		r.after(m, duration, finish)
	}
	if m.manual() {
		m.onSwitchOn = start
	} else {
		start()
	}
}

func (r *region) startCommissioning(m *machine, user string) {
	m.owner = user
	r.move(m, maas.StatusCommissioning)
	r.log(m, "INFO", "Commissioning", "")
	r.boot(m, r.config.CommissionTime, func() {
		m.commissioned, m.cores, m.memoryMiB = true, cmp.Or(m.cores, 4), cmp.Or(m.memoryMiB, 8192)
		if len(m.disks) == 0 {
			m.disks = []disk{{r.nextID("disk"), 200}}
		}
		r.disown(m)
		r.move(m, maas.StatusReady)
		r.log(m, "INFO", "Ready", "")
	})
}

func (r *region) startDeploying(m *machine, user string) {
	m.deployments++
	r.log(m, "DEBUG", "User starting deployment", "("+user+")")
	r.move(m, maas.StatusDeploying)
	r.log(m, "INFO", "Deploying", "")
	r.boot(m, r.config.DeployTime, func() {
		r.log(m, "INFO", "Image Deployed", "deployed ubuntu/"+m.series+"/"+m.architecture)
		r.move(m, maas.StatusDeployed)
		r.log(m, "INFO", "Deployed", "")
		r.runUserData(m)
	})
}

// runUserData calls OnBoot without the lock, so that it may use the server.
func (r *region) runUserData(m *machine) {
	if r.config.OnBoot == nil {
		return
	}
	hostname, userData, epoch := m.hostname, []byte(m.userData.Reveal()), m.epoch
	r.server.front.Go(func(context.Context) {
		err := r.config.OnBoot(hostname, userData)
		defer r.server.lock()()
		if err != nil && m.epoch == epoch {
			r.userDataFailed(m, err.Error())
		}
	})
}

func (r *region) userDataFailed(m *machine, reason string) {
	const failed = "Node post-installation failure"
	r.log(m, "ERROR", failed, "'cloudinit' running config-scripts-user with frequency once-per-instance: "+reason)
	r.log(m, "ERROR", failed, "'cloudinit' running modules for final")
}

// startErasing keeps the owner and the agent name until the disks are clean.
func (r *region) startErasing(m *machine) {
	m.erasures++
	r.move(m, maas.StatusDiskErasing)
	r.boot(m, r.config.ReleaseTime, func() {
		r.startReleasing(m)
		r.finishReleasing(m)
	})
}

func (r *region) startReleasing(m *machine) {
	r.setAgent(m, "")
	m.series, m.kernel = "", ""
	r.move(m, maas.StatusReleasing)
	r.log(m, "INFO", "Releasing", "")
}

func (r *region) finishReleasing(m *machine) {
	if m.dynamic {
		r.remove(m)
		return
	}
	r.disown(m)
	if m.commissioned {
		r.move(m, maas.StatusReady)
	} else {
		r.move(m, maas.StatusNew)
	}
	r.log(m, "INFO", "Released", "")
}
