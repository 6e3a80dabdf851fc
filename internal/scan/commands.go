package scan

import "bytes"

// operators are the bytes at which a masked password ends, so that it cannot hide a command from an approver.
const operators = ";|&<>()`"

const (
	// argument is the value of an option, in quotes or not. The finding leaves out the quotes.
	argument = `(?:'([^'\r\n` + operators + `]+)|"([^"\r\n` + operators + `]+)|` +
		`([^\s"'\\=` + operators + `-](?:[^\s"'\\` + operators + `]|\\[^\s"'` + operators + `])*))`
	// userAndPassword is the value of curl's -u.
	userAndPassword = `(?:'[^\s:']*:([^'\r\n` + operators + `]+)|"[^\s:"]*:([^"\r\n` + operators + `]+)|` +
		`[^\s:'"` + operators + `]*:` + argument + `)`
	// laterOption leads from a program's name to one of its options, within one command.
	laterOption = `(?:[ \t](?:[^\n;|&'"\\]|\\(?s:.)|'[^']*'|"[^"]*")*?)??[ \t\n]['"]?`
	separator   = `(?:=|['"]?[ \t]+(?:\\\n[ \t]*)?)`
	attached    = `[ \t]*` // the value of a short option may follow it directly
	secretName  = `(?i:token|secret|passw(?:or)?d|passphrase|(?:api|access|secret|private|master|license|auth)[_-]?key)`
)

// commandShapes returns the shapes of credentials in command lines, for [Compiler.Mask]. Unlike the shapes
// for output, they take any value but a reference to a variable.
func commandShapes() []shape {
	option := func(programs, flag, value string) shape {
		expr := `(?:` + programs + `)` + laterOption + `(?:` + flag + `)` + value
		return shape{expr: expr, anyGroup: true, word: true, check: isLiteral}
	}
	anywhere := func(expr string) shape { return shape{expr: expr, anyGroup: true, check: isLiteral} }
	return []shape{
		anywhere(`(?:\A|[\s'"])--?(?:[a-zA-Z0-9]+[_.-]){0,3}` + secretName + separator + argument),
		anywhere(`(?:\A|[\s'"])(?:--(?:[a-z]+-)?(?:pass|pwd|auth|bearer|creds|credentials)` +
			`|--oauth2-bearer|-storepass|-keypass)` + separator + argument),
		anywhere(secretName + `=` + argument),
		anywhere(`(?:_KEY|_PASS|_PAT|_AUTH)=` + argument),
		anywhere(`(?:_secret_access_key|_session_token|:_authToken)[ \t]+` + argument),
		anywhere(`(?i:authorization: *(?:basic|bearer|token|bot|apikey) +|[a-z]-(?:token|key|secret): *|apikey: *)` +
			argument),
		anywhere(`(?i:identified by|(?:with|encrypted|login) password) +'([^'\r\n` + operators + `]+)`),
		{expr: `(?:\s-[ua]|--user)[= ]*` + userAndPassword, anyGroup: true, check: isUserPassword},

		option(`curl`, `-[a-zA-Z]*u`+attached+`|--user`+separator, userAndPassword),
		option(`curl`, `-[a-zA-Z]*U`+attached+`|--proxy-user`+separator, userAndPassword),
		option(`mysql[a-z]*|mariadb[a-z-]*|7z[az]?|unrar`, `-p`, argument),
		option(`sshpass|mongo[a-z]*|login`, `-p`+attached, argument),
		option(`redis-cli|valkey-cli`, `-a`+attached, argument),
		option(`sqlcmd|unzip|zip|mosquitto_[ps]ub`, `-P`+attached, argument),
		option(`ldap[a-z]+`, `-w`+attached, argument),
		option(`smbclient`, `-U`+attached+`[^\s%]+%`, argument),
		anywhere(`-pass(?:in|out|word)? +['"]?pass:` + argument),
	}
}

// isLiteral rejects a reference to a variable, which is no secret and which an approver should see.
func isLiteral(before, found []byte) bool {
	if before[len(before)-1] == '\'' || found[0] != '$' {
		return true
	}
	name := bytes.Trim(found[1:], "{}")
	return bytes.ContainsFunc(name, func(r rune) bool { return r != '_' && !isAlnum(byte(r)) })
}

// isUserPassword rejects what other programs take after -u: a user and a group, or a host and a path.
func isUserPassword(before, found []byte) bool {
	return isPassword(before, found) && bytes.ContainsAny(found, "0123456789") && !bytes.ContainsRune(found, '/')
}
