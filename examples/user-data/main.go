// Command user-data combines cloud-init files, in order, into one user-data
// document on standard output.
//
//	user-data [-platform openstack] [-gzip] base.yaml setup.sh
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"

	"github.com/rackwright/rackwright/cloudinit"
)

func main() {
	if err := run(context.Background(), os.Args[1:], os.Stdout, os.Stderr); err != nil && !errors.Is(err, flag.ErrHelp) {
		fmt.Fprintln(os.Stderr, "user-data:", err)
		os.Exit(1)
	}
}

func run(_ context.Context, args []string, stdout, stderr io.Writer) error {
	flags := flag.NewFlagSet("user-data", flag.ContinueOnError)
	flags.SetOutput(stderr)
	flags.Usage = func() {
		fmt.Fprintln(stderr, "usage: user-data [flags] FILE...\nEach file is a cloud-config, a script or other user data; - is standard input.")
		flags.PrintDefaults()
	}
	platform := flags.String("platform", "", "fit the size limit of maas, openstack, incus or ec2")
	gzip := flags.Bool("gzip", false, "compress even if the document fits")
	if err := flags.Parse(args); err != nil {
		return err
	}
	if flags.NArg() == 0 {
		flags.Usage()
		return errors.New("name at least one file")
	}

	var combined cloudinit.UserData
	var problems []error
	for _, path := range flags.Args() {
		part, err := read(path)
		if err != nil {
			problems = append(problems, fmt.Errorf("%s: %w", path, err))
		} else if part.IsZero() {
			fmt.Fprintf(stderr, "user-data: %s is empty\n", path)
		}
		combined = combined.With(part)
	}
	if err := errors.Join(problems...); err != nil {
		return err
	}
	if combined.IsZero() {
		return errors.New("there is nothing to combine")
	}
	document, err := combined.Render(cloudinit.RenderOptions{Platform: cloudinit.Platform(*platform), Gzip: *gzip})
	if err != nil {
		return err
	}
	_, err = io.WriteString(stdout, document.Reveal())
	return err
}

func read(path string) (cloudinit.UserData, error) {
	file := os.Stdin
	if path != "-" {
		var err error
		if file, err = os.Open(path); err != nil {
			return cloudinit.UserData{}, errors.Unwrap(err)
		}
		defer file.Close()
	}
	// More than the package accepts, so that it can say why a file is refused.
	data, err := io.ReadAll(io.LimitReader(file, 16<<20))
	if err != nil {
		return cloudinit.UserData{}, err
	}
	return cloudinit.Parse(data)
}
