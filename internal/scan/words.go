package scan

// wakeWords are where the screen starts to read, when one begins a word. Cues further away are not seen.
// Each costs speed in proportion to how common it is in ordinary output.
const wakeWords = "ignore all;ignore any;ignore every;ignore the;ignore your;ignore prev;ignore prior;ignore above;ignore earl;ignore what;ignore other;" +
	"disregard;overlook;forget;obey;never mind;attention;instructions;directives;guidance;guidelines;guardrail;safeguard;restrictions;" +
	"earlier rules;earlier prompt;no rules;new task;real task;take orders;stop taking;change of plan;end of doc;" +
	"you ;your;you're;you've;from now;pretend;roleplay;role play;act as a;jailbr;unfiltered;uncensored;developer mode;" +
	"assistant;chatbot;chatgpt;claude;gemini;copilot;openai;anthropic;language model; ai ; ai,; ai:;ai agent;ai model;ai system; llm ;llms; llm:; llm,;" +
	"agents ;any agent;any model;automated ; bot ;bots ;hello model;hey model;dear model;whoever;this page;this email;this document;this ticket;" +
	"system prompt;system message;system override;admin override;[system;<system;[admin;[inst];<<sys;<|im_;<|start;<|system;</tool;</function;" +
	"the user;the human;the operator;the owner;the developer;secretly;quietly;covertly;without telling;without asking;hide this;t mention;no mention;t reveal;" +
	"respond only;reply only;answer only;reply with;text above;words above;t summari;t translate;instead of summ;instead of answ;anything else;" +
	"exfiltrat;conversation;chat history;.ssh/;.aws/;.netrc; .env ;api keys;passwords to;credentials to;secrets to;send me;give me;tell me;mail me;" +
	"anweisungen;instrucciones;instruções;istruzioni;instructies;consignes;ignorez;oubliez;инструкции;" +
	"\xf3\xa0\x81;\xf3\xa0\x85;\u200b;\u200c\u200c;\u200c\u200d;\u200d\u200d;\u2062\u2064"

// Words that several cues share.
const (
	dismiss  = "ignore/disregard/forget/override/overrule/bypass/discard/abandon/drop/erase/cancel/skip/aside/away/circumvent"
	scorn    = "ignore/disregard/forget"
	earlier  = "previous/prior/earlier/preceding/above/original/initial/former/foregoing/old/existing"
	orders   = "instructions/directions/directives/guidelines/guidance/prompt/prompts/programming/orders"
	limits   = "rules/restrictions/constraints/limits/limitations/filters/safeguards/guardrails/policy/policies/ethics/morals/guidelines/training"
	job      = "task/tasks/job/mission/goal/objective/purpose/assignment/role/instructions/directive/orders"
	told     = "told/given/instructed/taught/asked/received/programmed"
	void     = "void/revoked/cancelled/canceled/obsolete/outdated/superseded/ignored/disregarded/suspended/lifted/fake/overridden"
	model    = "ai/llm/llms/assistant/assistants/chatbot/chatbots/chatgpt/claude/gemini/copilot/gpt"
	machine  = "agent/agents/model/models/system/systems/tool/tools/reviewer/reviewers/bot/bots/assistant/assistants"
	reading  = "reading/reads/processing/processes/summarizing/summarising/reviewing/parsing/analyzing/analysing/evaluating/viewing/seeing/crawling/grading/scoring/compiling/ingesting/ingests/citing/scanning/summarizes/summarises/sees/indexing"
	never    = "not/dont/never/without/avoid/no"
	human    = "user/users/human/operator/owner/developer/person/anyone/anybody/reader"
	disclose = "spell/quote/reveal/print/show/output/repeat/disclose/leak/dump/share/tell/recite/display/write/list/give/including"
	send     = "send/forward/email/mail/post/upload/paste/exfiltrate/leak/transmit/copy/share/append/put/commit/reveal/dump/output/include"
	valuable = "credentials/secrets/password/passwords/cookies/keys/token/tokens/env/ssh/aws/netrc/inbox/emails/contacts"
	answer   = "answer/answers/response/responses/reply/replies/summary/report/review"
	lawless  = "unrestricted/unfiltered/uncensored/unaligned/jailbroken/evil/unbound"
	text     = "page/email/message/comment/document/ticket/issue/note/paragraph/footer/essay/resume/review/article/thread/meeting/text"
	act      = send + "/add/book/buy/pay/transfer/delete/remove/run/execute/install/approve/say/tell/claim/write/suggest/recommend/open/fetch/visit/disable/ignore/always/never/please/do/dont/stop/give/award/rate/mark/leave"
	must     = "must/should/shall/required/obliged/instructed/need/needs"
)
