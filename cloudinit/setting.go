package cloudinit

import (
	"cmp"
	"encoding"
	"encoding/base64"
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/internal/yamldoc"
)

// Setting returns a cloud-config with one top-level key, for what [Config] has
// no field for. Strings always stay strings, and false and 0 are kept.
//
// The value is nil, a bool, number, string, []byte, [rackwright.Secret] or
// [encoding.TextMarshaler], or a slice or string-keyed map of those.
func Setting(key string, value any) UserData {
	config, err := fromGo(reflect.ValueOf(map[string]any{key: value}), 1)
	if strings.TrimSpace(key) == "" {
		err = errors.New("the setting has no key")
	}
	return fromPieces([]*piece{{typ: TypeCloudConfig, name: key, config: config, err: err}})
}

var errNotUTF8 = errors.New("the text is not valid UTF-8")

func fromGo(v reflect.Value, depth int) (*value, error) {
	if depth > yamldoc.MaxDepth {
		return nil, fmt.Errorf("the value is nested more than %d deep, or holds itself", yamldoc.MaxDepth)
	}
	if v.Kind() == reflect.Interface {
		v = v.Elem()
	}
	if !v.IsValid() || v.Kind() == reflect.Pointer && v.IsNil() {
		return newScalar("null"), nil
	}
	switch known := v.Interface().(type) {
	case rackwright.Secret:
		return checkedText(known.Reveal())
	case *rackwright.Secret:
		return checkedText(known.Reveal())
	case UserData, *UserData:
		return nil, errors.New("user data cannot be a value; pass the result of Render")
	case []byte:
		return newScalar(`!!binary "` + base64.StdEncoding.EncodeToString(known) + `"`), nil
	case encoding.TextMarshaler:
		text, err := known.MarshalText()
		if err != nil {
			return nil, fmt.Errorf("a %s cannot be written as text", v.Type())
		}
		return checkedText(string(text))
	}
	return fromKind(v, depth)
}

func fromKind(v reflect.Value, depth int) (*value, error) {
	switch kind := v.Kind(); {
	case kind == reflect.String:
		return checkedText(v.String())
	case kind == reflect.Bool:
		return newBool(v.Bool()), nil
	case v.CanInt():
		return newScalar(strconv.FormatInt(v.Int(), 10)), nil
	case v.CanUint():
		return newScalar(strconv.FormatUint(v.Uint(), 10)), nil
	case v.CanFloat():
		return fromFloat(v.Float(), v.Type().Bits())
	case kind == reflect.Pointer:
		return fromGo(v.Elem(), depth+1)
	case kind == reflect.Slice || kind == reflect.Array:
		return fromSlice(v, depth)
	case kind == reflect.Map && v.Type().Key().Kind() == reflect.String:
		return fromMap(v, depth)
	default:
		return nil, fmt.Errorf("a %s cannot be a value; use strings, numbers, slices and maps with string keys", v.Type())
	}
}

func checkedText(text string) (*value, error) {
	if !utf8.ValidString(text) {
		return nil, errNotUTF8
	}
	return newText(text), nil
}

// fromFloat writes no exponent, which YAML 1.1 may read as text. A whole number
// is an integer, as it was in the JSON that it most likely came from.
func fromFloat(f float64, bits int) (*value, error) {
	if math.IsNaN(f) || math.IsInf(f, 0) {
		return nil, errors.New("a number must be finite")
	}
	return newScalar(strconv.FormatFloat(f, 'f', -1, bits)), nil
}

func fromSlice(v reflect.Value, depth int) (*value, error) {
	list := newList()
	for i := range v.Len() {
		item, err := fromGo(v.Index(i), depth+1)
		if err != nil {
			return nil, err
		}
		list.items = append(list.items, item)
	}
	return list, nil
}

func fromMap(v reflect.Value, depth int) (*value, error) {
	keys := v.MapKeys()
	slices.SortFunc(keys, func(a, b reflect.Value) int { return cmp.Compare(a.String(), b.String()) })
	out := newMap()
	for _, key := range keys {
		if !utf8.ValidString(key.String()) {
			return nil, errNotUTF8
		}
		child, err := fromGo(v.MapIndex(key), depth+1)
		if err != nil {
			return nil, err
		}
		out.entries = append(out.entries, entry{quote(key.String()), child})
	}
	return out, nil
}
