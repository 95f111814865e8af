"""Classes of English words, as patterns, from which the extractor's grammar is built."""

from recalletta.rules.nlp.patterns import any_of

# Verbs for how a developer works: "commit", "lint". Verbs for what a program does are left out.
WORK_VERB = any_of(r"""
    use|prefer|favou?r|avoid|run|re-?run|write|rewrite|add|put|place|keep|commit|push|force[ -]?push|pull|
    merge|rebase|squash|amend|branch|tag|sign|stage|stash|ask|check|double[ -]check|confirm|tell|explain|
    answer|reply|respond|speak|talk|say|mention|apologi[sz]e|summari[sz]e|repeat|assume|guess|invent|
    edit|modify|change|touch|alter|update|upgrade|bump|pin|install|import|export|create|make|generate|
    regenerate|delete|remove|drop|name|prefix|suffix|format|reformat|indent|lint|test|mock|stub|patch|
    document|comment|annotate|type|wrap|catch|swallow|throw|raise|log|print|hard-?code|inline|nest|leave|
    include|follow|stick|deploy|release|publish|build|rebuild|compile|review|read|verify|validate|
    refactor|rename|introduce|suggest|propose|offer|skip|disable|ignore|suppress|bypass|store|
    define|declare|call|mutate|cast|pass|open|start|end|begin|work|do|be|go|get|give|let|wait|try|
    split|sort|group|order|separate|rely|depend|default|target|base|link|reference|cite|quote|spell|
    capitali[sz]e|abbreviate|over-?\w+|auto-\w+|duplicate|copy|mix|share|expose|
    paste|plan|search|look|fix|handle|
    escape|saniti[sz]e|activate|source|execute|restart|kill|clean|reset|revert|set|specify|provide|list|
    stay|stop|have|take|move|limit|match|reuse|access|query|fetch|apply|bother|pipe|prepend|append|
    (?:show|send|ping|notify|warn|remind) me|back up|think|consult|
    omit|reorder|save|migrate""")
# Verbs for what a program does, which mark a feature request: "render", "retry".
PRODUCT_VERB = any_of(r"""
    return|show(?! me)|display|render|hide|redirect|retry|poll|load|reload|refresh|emit|send(?! me)|
    allow|accept|reject|trigger|fire|scroll|block|exit|crash|fail|fall|cache|select|highlight""")
# Verbs for what an agent does all the time, which need no object: "apologizing", "guessing".
ROUTINE_VERB = (
    any_of(r"""
    commit|push|force[ -]?push|merg|rebas|squash|amend|deploy|apologi[sz]|guess|assum|ask|hard-?cod|
    over-?\w+|summari[sz]|explain|repeat|mock|swallow|abbreviat|invent|say|tell""")
    + r"(?:e|t?ing)?"
)
# Plural and mass nouns that conventions are about: "tests", "commit messages", "logging".
TOPICS = any_of(r"""
    tests|specs|commits|commit (?:message|msg|subject|title)s?|prs|pull requests|
    (?:pr|mr) (?:titles|descriptions)|branches|
    \w*names|naming|functions|methods|classes|components|modules|packages|files|imports|exports|types|
    interfaces|variables|vars|constants|enums|comments|docstrings|docs|documentation|migrations|endpoints|
    handlers|controllers|services|models|hooks|helpers|utils|scripts|queries|sql|errors|exceptions|logs|
    logging|strings|dates|timestamps|times|ids|secrets|credentials|config\w*|dependencies|
    deps|code|changes|features|fixes|bugfixes|fixtures|mocks|styles|styling|css|tables|columns|keys|routes|
    apis|lines|headings|answers|replies|responses|explanations|summaries|indentation|releases|deploys|
    identifiers|ci|state|classnames|colou?rs|parameters|arguments|args|
    (?:error|log) messages|headers|folders|directories|libraries|packages|templates|selectors|
    filenames|versions|resolvers|reducers|views|jobs|images|translations|literals|values|numbers|urls|paths|
    logic|access|calls|assets|schemas|structs|props|flags|everything|anything""")
# Singular nouns of the same kind, as they follow "every" or "each": "commit", "endpoint".
ONE_TOPIC = any_of(r"""
    build|run|test|commit|pr|pull request|push|merge|branch|function|method|class|
    component|module|package|file|
    migration|endpoint|handler|script|query|change|edit|feature|fix|bugfix|release|deploy\w*|task|session|
    answer|reply|response|dependency|table|route|model|service|step|api""")
# Choices of code or writing style: "tabs", "type hints", "snake_case".
STYLE = any_of(r"""
    tabs|spaces|semicolons?|quotes|emojis?|em[ -]?dashes|\w+[ _-]?case|spelling|english|comments|docstrings|
    (?:default|named) exports|\w+ imports|type (?:hints|annotations)|trailing \w+|magic \w+|ternar\w+|
    console\.log\w*|print statements|inline \w+|global\w*|any types?|abbreviations|mocks|mocking|
    conventional commits|f-strings|early returns|arrow functions|force[ -]?push\w*|merge commits|
    \w+ components|raw sql|todos?|preambles?|jargon|imperative|
    const|var|
    \w+ indent\w*|bullet points""")
# Well-known tools and libraries: "pnpm", "ruff".
TOOL = any_of(r"""
    p?npm|npx|yarn|bun|deno|pip|uv|poetry|conda|ruff|black|prettier|biome|eslint|jest|vitest|pytest|
    unittest|lodash|jquery|moment|axios|tailwind|docker|podman|gradle|maven|rg|ripgrep|typescript|
    python3|mypy|flake8|httpx|pathlib|playwright|cypress|mocha|webpack|vite|pipenv|redux|gofmt|clippy""")
# Limits a rule to the current project: "in this repo", "around here".
THIS_PROJECT = any_of(r"""
    (?:in|for|on|across|throughout) (?:this|the|our|the whole|the entire) (?:repo\w*|
    project|code ?base|monorepo|team)
    (?!'s)|around here|on (?:our|this) team|^here(?= we)""")
# Extends a rule to every project: "in all my projects", "not just here".
ALL_PROJECTS = any_of(r"""
    (?:in|for|on|across|to) (?:all|every|any|each)(?: of)?(?: my| our|
    \ the)?(?: \w+)? (?:project|repo|codebase)\w*|
    (?:in|across) (?:my )?(?:projects|repos)|(?:everywhere, )?not (?:just|
    only) (?:here|(?:in )?this (?:repo|project|one))|
    (?:no matter|regardless of|whatever|whichever)(?: the| which| what)? (?:project|repo)|
    ^globally|
    (?:as a )?global (?:rule|preference)""")
# Says that a rule is meant to last, and is no part of its text: "from now on", "going forward".
LASTING = any_of(r"""
    from (?:now|here|today) on(?: out|wards?)?|from now(?! until| till| on)|(?:going|
    moving) forward|henceforth|
    for (?:the )?future(?: reference| sessions|(?=[,:]))|
    in (?:the )?future(?! (?:state|version|release)s?\b)|(?:for )?next time(?! (?:it|i|the|you)\b)|
    as a (?:general )?(?:rule(?: of thumb)?|habit|policy|convention)|^in general|
    by convention|
    for the (?:last|\w+th|third|second) time|once and for all|(?:that'?s|
    this is) how (?:we|i) (?:work|like it|do it|do things)(?: here)?""")
# Introduces a rule, or recalls that it was stated before: "I already told you", "house rule:".
REMINDER = any_of(r"""
    (?:like |as )?i(?:'ve| have)?(?: already| just| keep)? (?:told you|said|telling you|asked you)
    (?: (?:already|before|this|twice|earlier|\w+ times))*(?: that| to)?|
    how many times(?: (?:do|have|must) i(?: have to| need to)? (?:say|said|tell|told)(?: it| this| you)?)?|
    (?:remember|keep in mind|bear in mind)(?: that| to| this)?|(?:a |friendly )?reminder|
    (?:(?:the|our|my|a|one|new|house|team|general|golden|hard|ground|project|standing) )*
    (?:rules?|conventions?|policy|preference|standard|style|
    practice)(?: of thumb)?(?: here)?(?: is(?: that| to)?|(?=:))""")
# Interjections and polite words that may precede a rule: "nope, ", "by the way", "please".
FILLER = any_of(r"""
    (?:no+|nope|nah|wrong(?: again)?|stop|wait|yes|yeah|good|great|nice|again|note|
    important|look|right)(?= ?[,:!.—–-] ?)|
    no(?= (?:no|don'?t|use|we|never|always|i|you|stop|please)\b)|
    wtf|bro|lol|yo|damn it|dammit|goddammit|
    come on|oops|whoa|hm+|um+|cool|
    please|pls|plz|kindly|actually|also|and|but|so|ok|okay|oh|ugh+|argh+|hey|hmm+|dude|man|well|then|just|
    btw|by the way|fyi|ps|seriously|honestly|ffs|jesus|omg|thanks|sorry|listen|heads up|note(?: that)?|
    (?:one|another) (?:more |last |other )?thing(?: though)?|for the record|
    on second thought|scratch that|i changed my mind|change of plans?""")
# Ties an instruction to the task at hand: "for now", "in this file", "this time".
FOR_ONCE = any_of(r"""
    yet|for now|right now|just now|for the (?:moment|time being|rest of)|
    at the moment|this time|this once|
    today|tonight|tomorrow|yesterday|temporar\w+|for a (?:sec\w*|bit|while|minute)|in the meantime|
    (?:until|till) (?!.*\b(?:green|pass\w*|ask\w*|tell|say|approve\w*)\b)|
    (?:for|in|on|during|with) (?:this|that|these|those)\b(?! (?:repo|project|
    code ?base|monorepo|team|app|org))|
    this (?:pr|branch|task|ticket|session|run|commit|change|one|week|sprint)|
    line \d+|myself|i(?:'ll| will) (?:do|write|handle|add|run|fix)|
    while (?:i|we)|at this (?:point|stage)|never ?mind""")
# Refers to something that only the conversation identifies: "it", "those", "the other".
POINTING = any_of(r"""
    (?:this|that|these|those)(?! (?:repo|project|code ?base|monorepo|team))
    (?<!s that)(?! (?:you|i|we|are|have)\b)|it|them|there|same|other|
    (?<=the )(?:first|second|last|latter|previous|old)|(?<!^)one(?![ -]\w)|the ones|option|above""")
# Marks a bug report or a guess, rather than a rule: "keeps failing", "I think".
TROUBLE = any_of(r"""
    bug(?! ?fix)|leak|crash\w*|broken|fails|failing|failed|timing out|times out|timeout|hangs|keeps|
    seems?|looks like|apparently|maybe|might|probably|perhaps|wonder\w*|not sure|
    i think|i guess|for some reason""")
DONT = r"(?:don'?t|do not)"
# Sets one choice against another: "instead of", "rather than".
CONTRAST = r"(?:\b(?:instead of|rather than|over|not|never)\b|, no )"
# Says that an instruction holds each time: "always", "after every commit", "without asking".
EVERY_TIME = any_of(rf"""
    always|never|ever|whenever|every ?time|each time|any ?time|at all times|by default|any ?more|no longer|
    (?:before|after|for|on|in|with|to|of) (?:every|each|any) (?:\w+ )?{ONE_TOPIC}|
    (?:whenever|wherever) possible|for (?:all )?new {TOPICS}|{THIS_PROJECT}|
    without (?:\w+ )?(?:asking|checking with|telling|permission|approval|confirm\w+|being asked)|
    unless (?:i|asked|told|explicitly|necessary|absolutely|\w+ (?:really|truly))|
    no exceptions""")
# Names a recurring occasion: "before committing", "when in doubt".
HABIT = any_of(r"""
    (?:before|after|when|while) (?:committing|pushing|merging|opening|finishing|writing|editing|adding|making|
    creating|changing|deleting|installing|running|touching|saying|naming|reviewing|marking|declaring|
    modifying|working|fixing|submitting|calling|answering)|(?:if|when) (?:in doubt|unsure)|
    (?:before|after|when) (?:you(?:'re| are)? \w+|commits\b|an? (?:commit|pr|
    push)\b)|if you(?:'re| are)? \w+""")
# Nouns for what a program shows, which mark a feature request: "button", "users".
PRODUCT = any_of(r"""
    users?(?!-)|customers?|visitors?|buttons?|modals?|banners?|tooltips?|toasts?|sidebar|dropdowns?|spinners?|
    screens?|pages?|clicks?|popups?|dialogs?|navbar|header|footer|able to|items|rows""")
