package juju

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/rackwright/rackwright/internal/input"
)

// Constraints are the least that a machine must offer. Zero values ask nothing.
type Constraints struct {
	Architecture   string
	Cores          uint64
	CPUPower       uint64
	MemoryMiB      uint64
	RootDiskMiB    uint64
	RootDiskSource string
	// Tags and Spaces exclude an entry that starts with "^".
	Tags             []string
	Spaces           []string
	Zones            []string
	VirtType         string
	InstanceType     string
	InstanceRole     string
	ImageID          string
	Container        string
	AllocatePublicIP *bool
}

type wireConstraints struct {
	Architecture     string   `json:"arch,omitempty"`
	Cores            uint64   `json:"cores,omitempty"`
	CPUPower         uint64   `json:"cpu-power,omitempty"`
	MemoryMiB        uint64   `json:"mem,omitempty"`
	RootDiskMiB      uint64   `json:"root-disk,omitempty"`
	RootDiskSource   string   `json:"root-disk-source,omitempty"`
	Tags             []string `json:"tags,omitempty"`
	Spaces           []string `json:"spaces,omitempty"`
	Zones            []string `json:"zones,omitempty"`
	VirtType         string   `json:"virt-type,omitempty"`
	InstanceType     string   `json:"instance-type,omitempty"`
	InstanceRole     string   `json:"instance-role,omitempty"`
	ImageID          string   `json:"image-id,omitempty"`
	Container        string   `json:"container,omitempty"`
	AllocatePublicIP *bool    `json:"allocate-public-ip,omitempty"`
}

// constraintField ties a key of Juju's notation to a field.
type constraintField struct {
	key    string
	parse  func(string) error
	format func() string
}

func (c *Constraints) fields() []constraintField {
	return []constraintField{
		textField("arch", &c.Architecture), numberField("cores", &c.Cores), numberField("cpu-power", &c.CPUPower),
		sizeField("mem", &c.MemoryMiB), sizeField("root-disk", &c.RootDiskMiB), textField("root-disk-source", &c.RootDiskSource),
		listField("tags", &c.Tags), listField("spaces", &c.Spaces), listField("zones", &c.Zones),
		textField("virt-type", &c.VirtType), textField("instance-type", &c.InstanceType), textField("instance-role", &c.InstanceRole),
		textField("image-id", &c.ImageID), textField("container", &c.Container), switchField("allocate-public-ip", &c.AllocatePublicIP),
	}
}

// ParseConstraints reads Juju's notation, such as "cores=4 mem=8G tags=ssd,^old".
func ParseConstraints(text string) (Constraints, error) {
	var c Constraints
	var problems input.Problems
	fields := c.fields()
	keys := make([]string, len(fields))
	for i, field := range fields {
		keys[i] = field.key
	}
	seen := map[string]bool{}
	for word := range strings.FieldsSeq(input.Value(text)) {
		key, value, paired := strings.Cut(word, "=")
		if key = strings.ToLower(key); key == "cpu-cores" {
			key = "cores"
		}
		switch i := slices.Index(keys, key); {
		case !paired:
			problems.Addf("", `%q is not like "mem=8G"; put spaces between constraints only`, word)
		case i < 0:
			problems.Addf(key, "is not a constraint%s", input.DidYouMean(key, keys))
		case seen[key]:
			problems.Addf(key, "is given twice")
		case value != "":
			problems.Add(key, fields[i].parse(value))
		}
		seen[key] = true
	}
	problems.Add("", c.Validate())
	if err := problems.Err(system, "read constraints"); err != nil {
		return Constraints{}, err
	}
	return c, nil
}

// String gives the constraints in the notation that [ParseConstraints] reads.
func (c Constraints) String() string {
	var words []string
	for _, field := range c.fields() {
		if value := field.format(); value != "" {
			words = append(words, field.key+"="+value)
		}
	}
	return strings.Join(words, " ")
}

var architectures = []string{"amd64", "arm64", "ppc64el", "riscv64", "s390x"}

// Validate reports all that is wrong with the constraints. It does no I/O.
func (c Constraints) Validate() error {
	var problems input.Problems
	if c.Architecture != "" && !slices.Contains(architectures, c.Architecture) {
		problems.Addf("Architecture", "%q is not one of %s", c.Architecture, strings.Join(architectures, ", "))
	}
	for _, entry := range slices.Concat(c.Tags, c.Spaces, c.Zones) {
		if entry == "" || strings.ContainsFunc(entry, func(r rune) bool { return r == ',' || r == '=' || unicode.IsSpace(r) }) {
			problems.Addf("", "%q is not one tag, space or zone", entry)
		}
	}
	return problems.Err(system, "check constraints")
}

func textField(key string, field *string) constraintField {
	return constraintField{key, func(text string) error {
		if strings.ContainsAny(text, `"'“”‘’`) {
			return errors.New("takes no quotes")
		}
		*field = text
		return nil
	}, func() string { return *field }}
}

func listField(key string, field *[]string) constraintField {
	return constraintField{key, func(text string) error {
		var plain string
		*field = strings.Split(text, ",")
		return textField(key, &plain).parse(text)
	}, func() string { return strings.Join(*field, ",") }}
}

func numberField(key string, field *uint64) constraintField {
	return constraintField{key, func(text string) (err error) {
		if *field, err = strconv.ParseUint(text, 10, 64); err != nil {
			return fmt.Errorf("%q is not a whole number", text)
		}
		return nil
	}, func() string { return formatUnlessZero(*field, "") }}
}

var sizeNotation = regexp.MustCompile(`^(\d{1,15}(?:\.\d+)?)(?:([MGTP])(?:I?B)?)?$`)

func sizeField(key string, field *uint64) constraintField {
	return constraintField{key, func(text string) error {
		match := sizeNotation.FindStringSubmatch(strings.ToUpper(text))
		if match == nil {
			return fmt.Errorf(`%q is not a size like "512M" or "8G"`, text)
		}
		size, _ := strconv.ParseFloat(match[1], 64)
		if size = math.Ceil(math.Ldexp(size, 10*strings.Index("MGTP", match[2]))); size >= 1e15 {
			return fmt.Errorf("%q is too large", text)
		}
		*field = uint64(size)
		return nil
	}, func() string { return formatUnlessZero(*field, "M") }}
}

func switchField(key string, field **bool) constraintField {
	return constraintField{key, func(text string) error {
		on, err := strconv.ParseBool(text)
		if *field = &on; err != nil {
			return fmt.Errorf("%q is not true or false", text)
		}
		return nil
	}, func() string {
		if *field == nil {
			return ""
		}
		return strconv.FormatBool(**field)
	}}
}

func formatUnlessZero(number uint64, unit string) string {
	if number == 0 {
		return ""
	}
	return strconv.FormatUint(number, 10) + unit
}
