package program

import (
	"bytes"
	"errors"
	"strings"
)

// percentVariable holds a percent sign. cmd.exe has no escape for one on its
// command line, but does not expand the result of an expansion.
const percentVariable = "MCPMUX_PERCENT"

// batchCommandLine has cmd.exe run a .cmd or .bat launcher, such that a
// program to which that passes %* gets args as they are.
func batchCommandLine(path string, args []string) (string, error) {
	words := []string{`"` + path + `"`}
	atOdds := false
	for _, arg := range args {
		if strings.ContainsAny(arg, "\r\n") {
			return "", errors.New("a .cmd or .bat file cannot take an argument with a line break; run the program behind it directly")
		}
		words = append(words, quoteForBatch(arg, atOdds))
		atOdds = atOdds != (strings.Count(arg, `"`)%2 == 1)
	}
	line := strings.ReplaceAll(strings.Join(words, " "), "%", "%"+percentVariable+"%")
	return `cmd.exe /d /s /e:on /v:off /c "` + line + `"`, nil
}

// quoteForBatch serves two readers. The program must see spaces within quotes,
// and cmd.exe its operators. cmd.exe counts escaped quotes too, so after an odd
// number of those the two are at odds about what is within.
func quoteForBatch(arg string, atOdds bool) string {
	const plain = `abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_.:/\@+`
	if arg != "" && strings.Trim(arg, plain) == "" {
		return arg
	}
	word, within := []byte{'"'}, true
	// Backslashes are themselves, except before a quote.
	quote := func(spelling string) {
		word = append(append(word, word[len(bytes.TrimRight(word, `\`)):]...), spelling...)
	}
	for _, b := range []byte(arg) {
		switch {
		case b == '"':
			quote(`\"`)
			atOdds = !atOdds
			continue
		case (b == ' ' || b == '\t') && !within, strings.IndexByte("&|<>^()", b) >= 0 && within == atOdds:
			quote(`"`)
			within = !within
		}
		word = append(word, b)
	}
	if within {
		quote(`"`)
	}
	return string(word)
}
