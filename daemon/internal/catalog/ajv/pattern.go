package ajv

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/mcpmux/mcpmux/daemon/internal/catalog/shape"
	"github.com/mcpmux/mcpmux/internal/jsonrpc"
)

// pattern is the shape of a regular expression that Node.js 20 accepts with the u flag. It converts
// what other dialects agree on, such as \_ and (?P<name>.
func pattern(value jsonrpc.Raw) (jsonrpc.Raw, *shape.Fault) {
	value, fault := shape.String(value)
	if fault != nil {
		return "", fault
	}
	p := patternReader{rest: value.Text(), names: map[string]bool{}}
	if !p.read() {
		return "", shape.Faultf("is not a regular expression of JavaScript: %.120q", value.Text())
	}
	if p.out.String() == value.Text() {
		return value, nil
	}
	return jsonrpc.String(p.out.String()), nil
}

// patternReader copies a pattern from rest to out. Its methods report whether what they read is valid.
type patternReader struct {
	rest string
	out  strings.Builder

	// open says of each open group whether it may be repeated, and repeatable says that of the last term.
	open       []bool
	repeatable bool

	groups, highestReference int
	names                    map[string]bool
	referencedNames          []string
}

const (
	groupName = `([\pL_$][\pL\p{Nd}\p{Mn}\p{Mc}_$]*)`
	maxGroups = 1<<15 - 1
	// A class such as \d stands in for a character where one is expected.
	characterClass = -1
)

var (
	quantifier     = regexp.MustCompile(`^(?:[*+?]|\{(\d+)(?:,(\d*))?\})\??`)
	upToQuantifier = regexp.MustCompile(`^\{,\d*\}`)
	groupStart     = regexp.MustCompile(`^\((?:\?:|\?(<?[=!])|\?P?<` + groupName + `>)?`)
	reference      = regexp.MustCompile(`^\\(?:([1-9]\d*)|k<` + groupName + `>)`)
	codePoint      = regexp.MustCompile(`^\\(?:u([dD][89abAB][[:xdigit:]]{2})\\u([dD][c-fC-F][[:xdigit:]]{2})|u([[:xdigit:]]{4})|u\{([[:xdigit:]]+)\}|x([[:xdigit:]]{2}))`)
	control        = regexp.MustCompile(`^\\c([A-Za-z])`)
	property       = regexp.MustCompile(`^\\[pP]\{(?:(\w+)=)?(\w+)\}`)
	anchors        = map[string]string{`\b`: `\b`, `\B`: `\B`, `\A`: "^", `\Z`: "$", `\z`: "$"}
)

// write replaces the next bytes of the pattern.
func (p *patternReader) write(length int, text string) {
	p.rest = p.rest[length:]
	p.out.WriteString(text)
}

func (p *patternReader) keep(length int) { p.write(length, p.rest[:length]) }

// take copies a match and returns its groups, or nil.
func (p *patternReader) take(syntax *regexp.Regexp) []string {
	match := syntax.FindStringSubmatch(p.rest)
	if match != nil {
		p.keep(len(match[0]))
	}
	return match
}

func (p *patternReader) read() bool {
	for p.rest != "" {
		if !p.term() {
			return false
		}
	}
	return len(p.open) == 0 && p.highestReference <= p.groups && p.groups < maxGroups &&
		!slices.ContainsFunc(p.referencedNames, func(name string) bool { return !p.names[name] })
}

func (p *patternReader) term() bool {
	repeatable := p.repeatable
	p.repeatable = true
	switch p.rest[0] {
	case '*', '+', '?', '{', '}':
		if match := p.take(quantifier); match != nil {
			p.repeatable = false
			return repeatable && (match[2] == "" || decimal(match[1]) <= decimal(match[2]))
		}
		// Dialects disagree on whether {,3} is text.
		ambiguous := upToQuantifier.MatchString(p.rest)
		p.write(1, `\`+p.rest[:1])
		return !ambiguous
	case '|', '^', '$':
		p.repeatable = false
		p.keep(1)
		return true
	case '(':
		return p.group()
	case ')':
		if len(p.open) == 0 {
			return false
		}
		p.repeatable, p.open = p.open[len(p.open)-1], p.open[:len(p.open)-1]
		p.keep(1)
		return true
	case '[':
		return p.class()
	case ']':
		// It may be meant to end a class that JavaScript ends sooner, as in [[:alpha:]].
		return false
	case '\\':
		if anchor := anchors[p.rest[:min(2, len(p.rest))]]; anchor != "" {
			p.repeatable = false
			p.write(2, anchor)
			return true
		}
		if match := p.take(reference); match != nil {
			if p.highestReference = max(p.highestReference, decimal(match[1])); match[2] != "" {
				p.referencedNames = append(p.referencedNames, match[2])
			}
			return true
		}
	}
	_, valid := p.character(false)
	return valid
}

// decimal gives the largest int for a number that is larger still.
func decimal(digits string) int {
	n, _ := strconv.Atoi(digits)
	return n
}

// group leaves any other (? to fail as a quantifier of nothing.
func (p *patternReader) group() bool {
	match := groupStart.FindStringSubmatch(p.rest)
	start, lookaround, name := match[0], match[1] != "", match[2]
	p.write(len(start), strings.Replace(start, "(?P<", "(?<", 1))
	p.open, p.repeatable = append(p.open, !lookaround), false
	if start == "(" || name != "" {
		p.groups++
	}
	repeated := name != "" && p.names[name]
	p.names[name] = true
	return !repeated
}

func (p *patternReader) class() bool {
	if p.keep(1); strings.HasPrefix(p.rest, "^") {
		p.keep(1)
	}
	for !strings.HasPrefix(p.rest, "]") {
		from, valid := p.character(true)
		if !valid {
			return false
		}
		if !strings.HasPrefix(p.rest, "-") || strings.HasPrefix(p.rest, "-]") {
			continue
		}
		next := patternReader{rest: p.rest[1:]}
		to, valid := next.character(true)
		switch {
		case from == characterClass || to == characterClass:
			// As in [\w-.], where the hyphen can only mean itself.
			p.write(1, `\-`)
		case !valid || from > to:
			return false
		default:
			p.keep(1)
			p.character(true)
		}
	}
	p.keep(1)
	return true
}

// character reads one character or class of characters, escaped or not.
func (p *patternReader) character(inClass bool) (value rune, valid bool) {
	if !strings.HasPrefix(p.rest, `\`) {
		value, size := utf8.DecodeRuneInString(p.rest)
		p.keep(size)
		return value, size > 0
	}
	if match := p.take(codePoint); match != nil {
		if value = hex(cmp.Or(match[1], match[3], match[4], match[5])); match[2] != "" {
			value = utf16.DecodeRune(value, hex(match[2]))
		}
		return value, value <= unicode.MaxRune
	}
	if match := p.take(control); match != nil {
		return rune(match[1][0] % 32), true
	}
	if match := p.take(property); match != nil {
		return characterClass, isProperty(match[1], match[2])
	}
	escaped, size := utf8.DecodeRuneInString(p.rest[1:])
	switch at := strings.IndexRune("0btnvfr", escaped); {
	case strings.ContainsRune("dDsSwW", escaped):
		p.keep(2)
		return characterClass, true
	case at >= 0:
		p.keep(2)
		octal := escaped == '0' && p.rest != "" && p.rest[0] >= '0' && p.rest[0] <= '9'
		return rune("\x00\b\t\n\v\f\r"[at]), !octal
	case strings.ContainsRune(`^$\.*+?()[]{}|/`, escaped) || inClass && escaped == '-':
		p.keep(2)
	case size == 0 || unicode.IsLetter(escaped) || unicode.IsDigit(escaped):
		return 0, false
	default:
		p.write(1+size, string(escaped))
	}
	return escaped, true
}

func hex(digits string) rune {
	n, _ := strconv.ParseInt(digits, 16, 32)
	return rune(n)
}

// The short names of scripts and of binary properties are not in Go's tables. These are the ones in common use.
var (
	scriptCodes      = strings.Fields("Arab Armn Beng Cyrl Deva Geor Grek Hang Hani Hebr Hira Kana Latn Taml Zinh Zyyy")
	binaryProperties = strings.Fields(`ASCII ASCII_Hex_Digit AHex Alphabetic Alpha Any Assigned Bidi_Control Bidi_Mirrored Case_Ignorable Cased
		Changes_When_Casefolded Changes_When_Casemapped Changes_When_Lowercased Changes_When_NFKC_Casefolded Changes_When_Titlecased
		Changes_When_Uppercased Dash Default_Ignorable_Code_Point Deprecated Diacritic Emoji Emoji_Component Emoji_Modifier Emoji_Modifier_Base
		Emoji_Presentation Extended_Pictographic ExtPict Extender Grapheme_Base Grapheme_Extend Hex_Digit Hex IDS_Binary_Operator
		IDS_Trinary_Operator ID_Continue IDC ID_Start IDS Ideographic Ideo Join_Control Logical_Order_Exception Lowercase Lower Math
		Noncharacter_Code_Point Pattern_Syntax Pattern_White_Space Quotation_Mark Radical Regional_Indicator RI Sentence_Terminal Soft_Dotted
		Terminal_Punctuation Unified_Ideograph Uppercase Upper Variation_Selector White_Space space XID_Continue XIDC XID_Start XIDS`)
)

func isProperty(name, value string) bool {
	category := unicode.Categories[value] != nil || unicode.CategoryAliases[value] != ""
	switch name {
	case "":
		return category || slices.Contains(binaryProperties, value)
	case "General_Category", "gc":
		return category
	case "Script", "sc", "Script_Extensions", "scx":
		return unicode.Scripts[value] != nil || slices.Contains(scriptCodes, value)
	}
	return false
}
