package cloudinit

import (
	"io/fs"

	"github.com/rackwright/rackwright"
)

// Config is a typed cloud-config. Zero fields are left out, so they never undo
// an earlier part. [Setting] and [YAML] reach every other key.
type Config struct {
	Hostname string
	FQDN     string
	// Timezone is a name such as "Europe/Oslo".
	Timezone string
	// Locale is a name such as "en_GB.UTF-8".
	Locale string

	// Users are created beside the image's default user.
	Users []User
	// OmitDefaultUser creates only Users. The platform's SSH keys, which belong
	// to the default user, will then open no account.
	OmitDefaultUser bool
	// SSHAuthorizedKeys are public keys for the default user, each a line of an
	// authorized_keys file.
	SSHAuthorizedKeys []string

	// PackageUpdate refreshes the package index, as installing Packages also does.
	PackageUpdate bool
	// PackageUpgrade upgrades all installed packages.
	PackageUpgrade bool
	Packages       []string

	Files []File
	// BootCommands run early in every boot, before Files are written.
	BootCommands []Command
	// RunCommands run at the end of the first boot, in one shell. A failing
	// command does not stop the next.
	RunCommands []Command

	// CACerts are PEM certificates for the system to trust.
	CACerts []string
	// NTPServers and NTPPools turn on time synchronisation with those sources.
	NTPServers []string
	NTPPools   []string
}

// User is an account to create.
type User struct {
	Name     string
	FullName string
	// Groups are the supplementary groups, which are created if need be.
	Groups []string
	// Shell is an absolute path, such as "/bin/bash".
	Shell string
	// Sudo is a sudoers rule without the name, such as "ALL=(ALL) NOPASSWD:ALL".
	Sudo              string
	SSHAuthorizedKeys []string
	// PasswordHash is in crypt form, as from "openssl passwd -6". Without it the
	// password is locked.
	PasswordHash rackwright.Secret
	// System makes a system account, with no home directory.
	System bool
}

// File is a file to write.
type File struct {
	// Path is absolute. Missing directories are created.
	Path string
	// Content may be binary.
	Content rackwright.Secret
	// Mode is 0o644 if zero.
	Mode fs.FileMode
	// Owner is "user" or "user:group", and root if empty.
	Owner string
	// Append adds to the file instead of replacing it.
	Append bool
	// Defer writes the file once users exist and packages are installed. It is
	// implied when Owner is one of the same Config's Users.
	Defer bool
}

// Command is one command, made by [Shell] or [Exec]. It does not print its text.
type Command struct {
	line rackwright.Secret
	args []rackwright.Secret
}

// Shell returns a command line for /bin/sh to interpret.
func Shell(line string) Command { return Command{line: rackwright.NewSecret(line)} }

// Exec returns a command whose arguments reach the program exactly as given.
func Exec(program string, args ...string) Command {
	command := Command{args: []rackwright.Secret{rackwright.NewSecret(program)}}
	for _, arg := range args {
		command.args = append(command.args, rackwright.NewSecret(arg))
	}
	return command
}

// Validate reports all that is wrong with the config.
func (c Config) Validate() error {
	_, err := c.encode()
	return err
}

func (c Config) pieces() []*piece {
	config, err := c.encode()
	if err == nil && len(config.entries) == 0 {
		return nil
	}
	return []*piece{{typ: TypeCloudConfig, config: config, err: err}}
}
