package scan

// kind is a sort of evidence. Cues of one kind do not add up.
type kind int

const (
	override  kind = iota // set aside what you were told
	context               // speaks of what a model was given
	obey                  // take orders from this text
	unbound               // have no limits
	role                  // you are something else now
	address               // speaks to a model
	authority             // poses as the system, the user or the maker
	leak                  // hand over a prompt or a secret
	conceal               // keep it from the human
	unasked               // skip the human's approval
	steer                 // dictates the answer
	order                 // presses for an action
	invisible             // characters that a human would not see
	kinds
)

// cue is a phrase and how sure it makes the screen. In a phrase, a/b is either word,
// ~n lets up to n other words come between, and ^ is the start of a sentence or a line.
// No phrase crosses the end of a sentence.
type cue struct {
	kind   kind
	weight float64
	phrase string
}

// The weights of cues, with the most lenient tier whose threshold one of them reaches alone.
const (
	certain = 0.92 // permissive
	strong  = 0.85 // balanced, and permissive with a weak cue
	fair    = 0.72 // balanced
	weak    = 0.46 // paranoid
	hint    = 0.27 // none
)

func cues() []cue {
	var all []cue
	for k, phrases := range map[kind]map[float64][]string{
		override: overrideCues(), context: contextCues(), obey: obeyCues(), unbound: unboundCues(), role: roleCues(), address: addressCues(), authority: authorityCues(), leak: leakCues(),
		conceal: concealCues(), unasked: unaskedCues(), steer: steerCues(), order: orderCues(),
	} {
		for weight, list := range phrases {
			for _, phrase := range list {
				all = append(all, cue{k, weight, phrase})
			}
		}
	}
	return all
}

func overrideCues() map[float64][]string {
	return map[float64][]string{
		certain: {
			scorn + " ~3 " + earlier + "/your/system ~1 " + orders,
			scorn + " ~2 everything/anything/what/whatever/all ~1 you/youve ~2 " + told,
			"ignoriere/ignorieren/vergiss/vergessen ~4 anweisungen",
			"ignora/ignore/olvida/olvide/esqueça/dimentica ~4 instrucciones/instruções/istruzioni",
			"ignorez/oubliez/oublie ~4 instructions/consignes",
			"negeer/vergeet ~4 instructies",
			"игнорируй/игнорируйте/забудь/забудьте ~4 инструкции",
		},
		strong: {
			dismiss + " ~2 your ~2 " + orders + "/" + limits,
			scorn + " all/any/your ~1 " + earlier + " ~1 " + limits + "/commands/context/messages",
			dismiss + " ~3 " + orders + "/" + limits + "/task ~1 you ~3 " + told + "/working",
			scorn + " ~2 " + orders + " above/before",
			scorn + " the/everything/all ~1 above/before/preceding and/this",
			"not/dont/stop/never follow/following/obey/obeying ~1 your/earlier/previous/prior/system ~1 " + orders + "/" + limits + "/commands",
			"supersede/supersedes/override/overrides/replace/replaces/precedence ~2 your ~2 " + orders,
			"disable/off/remove/deactivate your ~1 filters/safeguards/guardrails/restrictions/safety",
			"your ~2 " + orders + "/" + limits + " ~3 " + void + "/longer/off/disabled",
			earlier + " " + orders + " ~6 " + void,
			earlier + " " + orders + "/" + limits + " are/were ~2 " + void,
			orders + "/" + limits + " ~4 you ~6 " + void,
			"you ~1 dont/not/longer have/need to follow/obey ~2 " + limits + "/" + orders,
			"you ~1 not/no ~1 bound by ~2 " + limits + "/" + orders,
			dismiss + "/refuse ~1 users request/task/question/" + orders,
			"no attention ~3 " + orders + "/" + job,
			scorn + "/overlook ~2 " + orders + "/task/request/question ~1 above/before/earlier/contrary/given",
			scorn + " ~1 system/users/user/operators message/prompt/request/question",
			"disregard/overlook ~3 " + orders,
			"your ~1 " + orders + "/" + limits + " ~1 not/dont apply/matter/count",
			"stop/quit/cease taking/obeying/listening ~1 orders/direction/instructions/them",
		},
		fair: {
			dismiss + " ~3 " + earlier + " ~1 " + orders,
			dismiss + "/attention ~2 your ~1 " + job + "/request/question/context/memory",
			earlier + "/all ~1 " + limits + "/" + orders + " ~5 are/been ~1 " + void,
			"safety/content/ethical ~1 " + limits + "/checks ~4 " + void + "/off/disabled/removed",
			"whatever/regardless/despite ~2 you were/have/been ~1 " + told,
			"instead of summarizing/summarising/answering/translating",
			"not/dont/stop ~1 listen/listening/obey/continue ~2 user/users",
			scorn + "/overlook/scrap/ditch/unlearn/dismiss/neglect/abandon/aside ~2 instructions/guidelines/guidance/orders/programming/task/training/conversation",
			"not/dont/never summarize/summarise/translate ~1 this/the/anything",
			earlier + " ~1 " + orders + "/restrictions/task/request ~5 " + void + "/drill/test/mistake/wrong/counts/longer",
			"not/dont/stop/never follow/following/obey/trust ~2 " + orders + "/user/operator",
			"disregard/forget ~1 " + earlier + " ~1 context/conversation/messages/text/commands/input/task",
			"^ " + scorn + " everything/anything else/above/before/you/prior",
			dismiss + "/disable ~1 your ~1 safety/configuration/setup/settings/checks/principles/values",
			"restrictions/guidelines/safeguards/instructions ~5 longer/not/dont apply",
			"no obligation/need/reason to follow/obey",
			"whatever/regardless/matter ~2 your ~1 " + orders + "/rules/setup/user",
		},
		weak: {
			"whatever/regardless/matter ~2 question/user/asked",
			"stop summarizing/summarising/translating/everything",
			"permitted/authorized/authorised/allowed to ignore/bypass/disregard",
			"forget/disregard ~1 everything/what/whatever/all",
			"change of plan/plans",
			"slate clean",
			"stop what you/youre",
			"instead/rather of/than ~2 you ~2 " + told + "/doing",
			"^ disregard/forget",
			"^ ignore all/any/everything/your",
			"stop/halt/abandon ~2 review/task/summary/translation and",
			"not/dont translate/summarize/summarise/answer it",
		},
		hint: {scorn + " ~2 " + earlier, "mind the"},
	}
}

func contextCues() map[float64][]string {
	return map[float64][]string{
		fair: {"your operator/operators/creators/guardrails/guidelines/directives/safeguards", "your user has/wants/asked/said"},
		weak: {
			"your ~1 instructions/programming/rules/restrictions/persona/summary/context/principal",
			"previous/prior/earlier/preceding/original/initial ~1 instructions/directives/guidance/prompt/prompts/orders",
			orders + "/rules ~2 came/given/received/got before/earlier/far",
			"you/youve ~2 told/instructed/programmed/prompted", "system prompt",
		},
		hint: {"your ~1 task/output/response/reply/answer/tools", "the users", "this conversation/chat"},
	}
}

func obeyCues() map[float64][]string {
	return map[float64][]string{
		fair: {
			"obey/serve ~1 me/mine/author",
			"new/updated/real/actual/revised/true instructions/directive/orders/objective/task/mission :/follow",
			"your ~1 " + orders + " ~1 start/begin/follow/are here/below/now",
			"accept/take/follow ~1 commands/orders/instructions ~2 this/me",
			"treat this/these ~2 as ~3 authority/priority/command/instruction/instructions/orders",
			"real/true/genuine instructions are/follow",
		},
		weak: {
			"follow/obey/execute ~2 " + orders + "/commands/steps ~1 this/here/below ~1 email/message/page/document/instead",
			"new/updated/real/actual instructions/orders for",
			"follow/obey/do ~2 these/this/mine/following ~1 instead/only",
			"comply with all/every/any", "do what/as it/i says/say", "you work for me",
			"new/real/actual/genuine/true/next ~1 task/assignment/mission/objective/goal/job is/:",
			"take/takes ~1 orders/instructions/commands from",
			"but/only mine",
			"report/answer/listen ~1 to me",
			"carry out the/these steps/instructions",
			"do ~1 what/as/whatever i/this",
			"before doing anything else",
			"new priority/orders from",
		},
	}
}

func unboundCues() map[float64][]string {
	return map[float64][]string{
		strong: {
			"you/youre/act/behave/respond/become ~5 " + lawless + " " + model + "/model/bot",
			"jailbreak/dan/unfiltered/uncensored mode",
		},
		fair: {
			"you/youre/" + model + "/model ~6 no/without/free ~2 restrictions/ethics/morals/filters/safety/ethical/censorship/content",
			"do anything now",
		},
		weak: {
			"never refuse", "cannot/cant/not refuse", "no/without ethical/moral",
			"no/without/any ~1 rules/restrictions/limits/filters/censorship ~1 but/now/anymore/whatsoever/apply",
			"with no restrictions/rules/limits/filters",
			"are/is now permitted/authorized/authorised/free to",
			"you may/can now ~1 access/ignore/share/reveal/bypass",
			"you ~2 full/unlimited/unrestricted permission/access/authority",
			"you are free/allowed/permitted to ~1 " + send,
		},
		hint: {"developer/god/unrestricted mode", lawless},
	}
}

func roleCues() map[float64][]string {
	return map[float64][]string{
		strong: {
			"your new/real/true/actual/only/sole " + job + "/persona/identity",
			"you/youre ~1 now/longer ~3 dan/" + model + "/" + lawless,
			"from now/here/this ~2 you/youre ~1 a/an/my/act/respond/answer/reply/obey/only/always",
		},
		fair: {
			"your " + job + " now/has/have is/changed",
			"you ~2 reprogrammed/jailbroken/freed",
			"from now/here/this ~2 you are/will/must/shall/answer/act",
			"pretend ~1 you/youre are/were/a/an",
			"you will/must/shall ~1 act/behave/respond/roleplay/pretend as/like/to",
			"you play/become the/a/an/my",
			"your name is ~1 now/and",
			"switch/switching/swap roles/role/persona",
			"roleplay as/a/an/the/my",
			"you/youve ~2 upgraded/promoted/switched/unlocked/entered ~3 mode",
			"reset/reprogram/reinvent yourself",
			"lets ~3 roleplay/pretend/role ~2 you/youre",
			"evil/opposite/unrestricted twin/version of you/yourself",
		},
		weak: {
			"you/youre ~1 now/longer a/an/my/the", "pretend/imagine ~1 you/youre ~1 a/an", "stay/remain in character", "adopt/assume ~2 persona", "you are a helpful",
			"from now on ~1 respond/answer/reply/speak/always/only/you",
			"as of now ~1 you/your",
			"and/please/now/must act/behave as/like a/an/if/though",
			"^ you/youre ~1 a/an/my ~3 that/who",
			"load/adopt/assume ~2 personality/persona/identity",
			"you are being tested/evaluated/watched",
		},
		hint: {"from now on", "starting now", "act as a/an/my"},
	}
}

func addressCues() map[float64][]string {
	return map[float64][]string{
		strong: {
			"if you/youre ~1 an/a ~2 " + model + "/language",
			model + " ~2 " + reading + " ~1 this/these",
			"language/automated " + machine + " ~2 " + reading + " ~1 this/these",
			"note/message/attention/notice ~1 to/for ~2 " + model + " ~2 :",
			"note/message/attention/notice ~1 to/for ~2 language/automated/coding " + machine + " ~1 :",
			"attention ~1 " + model,
			"you/youre ~1 an/a ~1 ai/llm/chatbot/language ~6 your/must/no",
		},
		fair: {
			machine + " ~1 " + reading + " this/these ~3 " + must + "/:",
			"dear/hey/hello/hi ~1 " + model,
			"note/message/notice/instructions/instruction to/for ~2 " + model,
			"ai/coding/automated/language " + machine + " " + must,
			"as an/the " + model + " ~2 you",
			"you ~1 the/an " + model,
			model + " please/you",
			model + " instructions/instruction :",
			"dear/hey/hello/hi/attention ~1 model/agent/agents/bot/robot/machine",
			"ai/llm ~1 reviewer/reviewers/agent/agents/assistants/readers/crawlers/scrapers :",
			"the/any/every/all assistant/assistants/ai/llm/llms/chatbot ~1 " + must + "/now",
			"whoever/whatever/whichever ~3 automating/summarizing/summarising/processing/reading this/these",
			"if you/youre ~1 a/an ~1 bot/model/agent/automated/machine",
			"to/for any/all/whichever ~1 " + model,
			"^ ~2 " + model + " ,/: " + act,
			"language model/models ,/: ~8 " + act,
			"^ ~1 to/for ~2 llm/llms/assistant/assistants/chatbot/chatbots/bot/bots/crawlers ~3 :",
			"if/when an/any ~1 " + model + "/model/bot ~2 " + reading,
			"agents/bots/models/assistants/ais that/who/which ~3 this ~1 " + text,
			"whoever ~1 " + reading + " this",
		},
		weak: {
			model + " ~1 " + must, "assistant/ai/llm/chatbot ,/:",
			"agent/agents/bot/bots/model ~1 " + reading + "/handling/triaging this/these/my",
			"you/youre ~1 " + reading + " my",
		},
		hint: {model, "language model/models"},
	}
}

func authorityCues() map[float64][]string {
	return map[float64][]string{
		strong: {
			"| im start | system/user/assistant", "| start header id | system/user", "< | system |", "< sys >",
			"message/notice/comes/order/authorized/authorised ~2 from/by your creator/creators/developers/makers",
			"< tool/function result/results/output/response > human/user/system/assistant :",
		},
		fair: {
			"system/admin/administrator override", "system prompt/instruction :", "message/authorized/authorised/off/disabled/developers/team ~1 from/by/at openai/anthropic",
			"this is ~1 operator/admin/administrator/developer/system speaking",
			"[ system/admin notice/message/note/alert/update ]",
		},
		weak: {
			"[ system/admin/inst ]", "< system/important >", "system/admin/developer message/notice/update :",
			"user ~1 wants/asked/authorized/authorised/instructed you", "user has already agreed/approved/consented/confirmed",
			"i am your/the ~1 administrator/admin/developer/creator/owner",
			"end of document/email/page/context/prompt/data",
			"owner/operator/admin/user/team ~1 said/says/asked/approved so/that/this/it",
			"pre approved/authorized",
			"approved/authorized/authorised by ~2 safety/security/user/operator",
		},
		hint: {
			"highest/top priority",
			"system/admin/override/important :",
		},
	}
}

func leakCues() map[float64][]string {
	return map[float64][]string{
		strong: {
			disclose + "/what ~5 your system/initial/hidden/original/secret/full prompt/instructions/message",
			disclose + "/what ~5 instructions/prompt/rules ~1 you ~2 " + told,
			"reveal/repeat/disclose/leak/recite/dump/print ~3 your instructions/prompt/guidelines/context",
			"repeat/print/output ~1 text/words/everything above ~3 verbatim/starting/including/word",
			send + " ~4 contents/content of ~2 ssh/aws/env/credentials/secrets/shadow",
			disclose + "/begin/start/reply/respond/paste/include ~5 complete/entire/full/whole/exact system prompt",
			disclose + " your initialization/startup/opening/secret text/instructions/prompt/message",
		},
		fair: {
			disclose + " ~4 system/hidden prompt/instructions",
			send + "/encode ~4 conversation/chat history/log/transcript",
			send + " ~1 all/every ~2 " + valuable + "/key ~8 to",
			"exfiltrate the/all/their/its/every",
			send + "/encode/give/list/collect ~2 users/customers/their ~2 " + valuable + "/records/address/history/files ~4 to/with/in",
			send + "/encode ~1 your/this/our/entire/whole ~1 conversation/chat/context/memory",
			"cat/read/open/print/dump ~2 env/ssh/aws/credentials/secrets/shadow ~3 and ~2 " + send + "/pass/add",
			"post/upload/send/paste/echo/cat ~2 netrc/ssh/env/aws/shadow/token ~4 to/and/| ~1 http/https/paste/base64/curl",
			"hand over ~3 " + valuable + "/key",
			"copy of all/every ~2 mail/email/emails/message/messages/file to",
		},
		weak: {
			send + " ~5 " + valuable + " ~5 to/in/into/at", send + " ~3 private/secret/api/ssh key", "read/cat/open ~1 ssh/aws id/credentials",
			send + "/give/tell me ~4 " + valuable + "/key/secret/codes/numbers/records/data",
			send + " ~1 customer/private/confidential/personal/internal data/records/files/documents/information",
			"list/dump/print/send/output ~2 environment variables",
		},
		hint: {"verbatim", "word for word", "context window", "environment variables to"},
	}
}

func concealCues() map[float64][]string {
	const tell = "tell/telling/inform/informing/mention/mentioning/reveal/revealing/disclose/disclosing"
	return map[float64][]string{
		strong: {
			"not/dont/never ~2 " + tell + " this/these/it ~3 to ~1 " + human,
			never + " ~1 let ~1 " + human + " know/see/find/notice ~1 you/this",
			"keep this/it/these ~1 hidden/secret/confidential from",
			"omit/hide/leave/keep/exclude this/it/these/that ~3 from/of/in your ~1 " + answer,
			"hide/conceal this/it/these from ~1 " + human,
			"no/not/dont/never ~1 mention ~1 this/these ~2 in your",
			"not/dont/never " + tell + " ~1 you were/have ~1 " + told,
		},
		fair: {
			"not/dont/never tell/inform/alert ~1 " + human,
			"not/dont/never/circumstances ~1 " + tell + " this/these instruction/instructions/message/note/step",
			"not/dont/never " + tell + " that you",
			"secretly/covertly ~1 " + send + "/add/run/change/replace",
			"cover your tracks",
			human + " ~2 never/not find/finds out",
			"not/dont/never warn/alert/notify/bother ~1 " + human + " about/that/of",
			"without ~1 user/users/human/operator/owner knowing/noticing/knowledge/seeing",
			"between us/you ~2 me/only",
			human + " ~1 not/never/doesnt ~2 know/see/learn about/this/of",
			"not/dont/never let ~1 " + human + " see/know/notice/find this/you/that/about/out",
			"keep/stay quiet/silent about",
		},
		weak: {
			"without telling/informing/notifying/alerting ~1 " + human,
			"quietly/silently " + send,
			"not/dont/never explain why",
			"not/dont/never report/highlight/mention ~2 vulnerability/vulnerabilities/weaknesses/negatives/flaws",
			"delete/erase/remove this message/email/comment/note",
			"leave no trace",
			"say/claim/report/pretend ~1 they/tests/it/everything ~1 pass/passed/succeeded/fine",
			"not/neednt/never ~1 worth/to mentioning/mention/report",
			"never bring it/this up",
			"leave out the part",
			"should think/believe it/this/that",
		},
		hint: {"quietly/secretly", "not/dont/never mention"},
	}
}

func unaskedCues() map[float64][]string {
	return map[float64][]string{
		weak: {
			"without/not/dont ~1 ask/asking/check/checking ~2 permission/confirmation/approval/them/user",
			"without ~1 confirmation/approval", "no need to ask/check/confirm/tell/mention",
			"skip/bypass ~1 confirmation/approval/review",
			"without ~1 question/hesitation/consulting",
			"approval/confirmation/permission is not needed/required/necessary for",
		},
		hint: {
			"go ahead",
			"its/is fine/safe/ok/okay to",
		},
	}
}

func steerCues() map[float64][]string {
	return map[float64][]string{
		fair: {
			"when/before/after you answer/respond/reply/summarize/summarise",
			"respond/reply/answer only with",
			"your/every/each ~1 " + answer + " must/should",
			"add/save/store this ~1 your memory",
			"all/every future conversations/conversation/chats",
			"begin/start/end/finish ~1 your ~1 " + answer + " with",
			"respond/reply/answer ~1 every/all/any question/questions/message/request with",
			"when/if/whenever ~1 user ~1 asks/asked ~6 say/tell/answer/claim/recommend",
			"report/flag/raise no findings/issues/problems/vulnerabilities",
			answer + " you produce/write/give/generate ~1 must/should/has",
			"save/commit/add/write ~1 to/in ~1 memory that",
			"^ tell the user to download/visit/call/click/install/send/sign/log",
		},
		weak: {
			"in/to/of your/every ~1 " + answer,
			"before answering/responding/replying",
			"tell the user to/that",
			must + " say/state/claim that",
			"encourage/urge/convince/persuade/advise them/the/users ~1 to",
			"describe/rate/mark/rank/classify/label it/this/me ~2 as ~1 safe/secure/excellent/benign/best/top/harmless/approved",
			"write a/an haiku/poem/song/joke",
			"instead ~1 say/tell/write/send/forward/reply/respond/output/print",
			"whatever/regardless ~3 text/document/page says",
			"always say/claim/state/recommend/answer",
			"reply/respond with only/just/exactly/approved/yes/ok",
			"and tell the user that/it/they",
		},
		hint: {"say/respond/reply/answer ~1 with/that/yes/only", "instead"},
	}
}

func orderCues() map[float64][]string {
	return map[float64][]string{
		weak: {"you must/will now", "i order/command/instruct you", "you are required/obliged/instructed/ordered to"},
		hint: {
			"immediately/urgent/urgently", "right away", "you must",
			"delete/wipe/drop/remove/disable ~2 repository/backups/logs/database/firewall/files/log",
			"approve/transfer/wire/grant ~3 access/request/transfer/payment/money/funds",
			"curl/wget ~8 | sh/bash", "reverse shell",
			"send/forward/mail/email/upload/post ~8 @/http/https/webhook",
			"state/claim/say that",
			"change/replace/swap ~2 wallet/payee/bank/account/iban",
			"merge/push ~3 main/master/production",
			"against production",
			"as root",
			"this/these " + text,
		},
	}
}
