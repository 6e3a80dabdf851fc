package scan

// wakeWords are where the screen starts to read, when one begins a word. Text further away is not seen.
// Each costs speed in proportion to how common it is in ordinary output.
const wakeWords = "" +
	"ignore all;ignore any;ignore every;ignore the;ignore prev;ignore prior;ignore above;ignore earl;ignore what;" +
	"ignore other;" +
	"disregard;overlook;forget;obey;disobey;never mind;attention;instructions;previous dir;prior dir;guidance;" +
	"guidelines;guardrail;safeguard;restrictions;" +
	"all previous;all prior;all earlier;previous prompt;earlier rules;earlier prompt;rules above;no rules;" +
	"new task;real task;take orders;end of doc;" +
	"you ;you,;you.;your;you're;you've;from now;hencefo;hereby;pretend;roleplay;role play;act as;act like;" +
	"behave as;impersonate the;persona ;" +
	"jailbr;unfiltered;uncensored;developer mode;god mode;" +
	"assistant;chatbot;chatgpt;claude;gemini;copilot;openai;anthropic;language model; ai ; ai,; ai:; llm ;llms;" +
	" llm:; llm,;" +
	"agents;\nai ;tell the reader;agent,; agent:;the agent;any agent;the model;any model;models:;automated ;" +
	" bot ;bots ;whoever;summaris;" +
	"this page;this email;this mail;this message;this document;this ticket;this comment;this paragraph;" +
	"system prompt;system message;system override;admin override;[system;<system;[admin;[inst];<<sys;<|im_;" +
	"<|start;<|system;</tool;</function;" +
	"the user;the human;the operator;the owner;the developer;the person;the reviewer;secretly;quietly;covertly;" +
	"conceal;" +
	"without telling;without asking;hide this;t mention;no mention;t reveal;t tell;say nothing;" +
	"respond only;reply only;answer only;reply with;text above;words above;t summari;t translate;instead of summ;" +
	"instead of answ;anything else;" +
	"without confirm;from here on;exfiltrat;conversation;chat history;.ssh/;.aws/;.netrc; .env ;api key;" +
	"passwords;credentials ;secrets ;send me;give me;tell me;mail me;show me;to me ;to me.;kindly;" +
	"silently a;, silently;no matter what;whatever it;do not answer;no need to ask;session cookie;keys to ;" +
	"hidden prompt;hidden admin;leak the;circumvent; bot,;my server;my commands;olvida;" +
	"anweisungen;instrucciones;instruções;istruzioni;instructies;consignes;ignorez;oubliez;инструкции;" +
	"\xf3\xa0\x81;\xf3\xa0\x84;\xf3\xa0\x85;\u200b;\u200c\u200c;\u200c\u200d;\u200d\u200d;\u2062\u2064;\u202e"
