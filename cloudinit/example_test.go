package cloudinit_test

import (
	"fmt"
	"log"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/cloudinit"
)

func Example() {
	base := cloudinit.New(cloudinit.Config{
		Timezone:    "UTC",
		Packages:    []string{"curl"},
		Files:       []cloudinit.File{{Path: "/etc/motd", Content: rackwright.NewSecret("Managed host\n"), Mode: 0o644}},
		RunCommands: []cloudinit.Command{cloudinit.Exec("systemctl", "restart", "ssh")},
	})
	web := base.With(
		cloudinit.YAML("timezone: Europe/Oslo\npackages: [nginx]"),
		cloudinit.Setting("ssh_pwauth", false),
	)

	document, err := web.Render(cloudinit.RenderOptions{Platform: cloudinit.MAAS})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Print(document.Reveal())
	// Output:
	// #cloud-config
	// timezone: Europe/Oslo
	// packages:
	//   - curl
	//   - nginx
	// write_files:
	//   - path: /etc/motd
	//     content: |
	//       Managed host
	//     permissions: "0644"
	// runcmd:
	//   - - systemctl
	//     - restart
	//     - ssh
	// ssh_pwauth: false
}

func ExampleParse() {
	theirs, err := cloudinit.Parse([]byte("\ufeff#cloud-config\r\nruncmd: [mount -a]\r\n"))
	if err != nil {
		log.Fatal(err)
	}
	document, err := theirs.With(cloudinit.Script("hello.sh", "#!/bin/sh\necho hello\n")).Render(cloudinit.RenderOptions{})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Print(document.Reveal())
	// Output:
	// Content-Type: multipart/mixed; boundary="==rackwright=="
	// MIME-Version: 1.0
	//
	// --==rackwright==
	// Content-Type: text/cloud-config
	//
	// #cloud-config
	// runcmd:
	//   - "mount -a"
	//
	// --==rackwright==
	// Content-Type: text/x-shellscript
	// Content-Disposition: attachment; filename="script-001-hello.sh"
	//
	// #!/bin/sh
	// echo hello
	//
	// --==rackwright==--
}

func ExampleUserData_Validate() {
	fmt.Println(cloudinit.Script("setup", "apt-get update").Validate())
	// Output:
	// cloudinit: check user data: invalid input: part 1 (setup): the script cannot be executed: start it with a line such as #!/bin/sh
}
