"""Lists of English stop words, common words and irregular forms.

A small store cannot learn from its own statistics which words say little.
"""

from recalletta.search import tokenizer

# Grammar and courtesy: left out of a query, unless it has nothing else.
STOP_WORDS = frozenset(
    """a about after again all also am an and any are aren as at be because been before being both
    but by can could couldn d did didn do does doesn doing don done for from had has hasn have haven
    having he her here hers him his how i if in into is isn it its just let ll m me my of on or our
    please re s she should shouldn so some such t than that the their them then there these they
    this those to too us ve very was wasn we were weren what when where which while who whom why
    will with would wouldn you your""".split()  # noqa: SIM905
)

_TALK = """
    able above absolutely across actual actually afternoon against agree agreed ah ahead ahem ahh
    almost along already alright alternative although always amazing annoying another answer anybody
    anymore anyone anything anyway anywhere apologies apparently approach argh around aside ask
    assume aw away awesome awful back bad basically beautiful begin behind believe below besides
    best bet better between big bit bother brief briefly brilliant bring btw bye came cannot care
    careful carefully carry case catch caught certainly chance cheap cheers choice choose clarify
    clear clearly come completely concern confused consider continue cool correct couple course
    crazy curious current currently damn dear decide deep definitely detail different dont doubt
    down each earlier easy eh ehh eight either elaborate else end enough especially even evening
    eventually ever every everyone everything exactly example excellent except expect explain fair
    fancy fantastic far fast fault feel few figure final finally find fine finish first five follow
    forget forgot forward found four fourth fresh friend fully fun funny further fyi gah gave
    generally get give glad go goes gone gonna good got gotcha gotta great guess guy guys ha haha
    half hang happen happy hard heck hello help hey hi hm hmm hold honest honestly hope hopefully
    however huge huh hurry idea ideally im imo important indeed initially inside instead interesting
    keep kind kinda knew know last later latest least leave left lemme less lets lgtm like likely
    little lmk lol long look lot love lovely luck made make many matter may maybe mean meant
    meanwhile meh mention mess messed might mind mine minute miss mistake moment more morning most
    mostly much must myself nah near nearly neat necessary need neither never nevermind new next
    nice nine nit nitpick no nobody none nope not note nothing now nvm obvious obviously off often
    oh ok okay old omg once one only onward ooh oops opinion opposite option original other
    otherwise ought out outstanding over overall own pardon part particular pause per perfect
    perhaps phew pick place plain pls plz point possible potential prefer pretty previous prob
    probably problem proceed proper properly put question quick quickly quiet quite ran rather ready
    real really reason reasonable recent recently regardless relevant remain remember repeat rest
    rid right roughly said same saw say second see seem seen sense seriously seven shall short show
    silly similar simple simply since six skip slightly small somehow someone something sometimes
    somewhere soon sorry sort sound specific start stay step still stop straight strange stuck stuff
    suggest suggestion super suppose sure surely sweet tackle take talk tbh tell ten terrible thank
    thanks thats theres thing think third tho thorough thoroughly though thought three through thus
    thx time tiny today together told tomorrow took totally toward towards tried trouble true try
    twice two ty ugh ugly uh uhm um under understand unfortunately unless unsure until up upon use
    useful usual usually via wait wanna want way weird welcome well went whatever whats whenever
    whether whichever whoa whole whoops wise wish within without won wonder wonderful work worry
    worth wow wrong wtf ya yay yea yeah yep yes yesterday yet yikes youre yourself yup
"""
_ROUTINE = """
    add address adjust amend apply approve branch break broke broken bug build change check ci
    clean cleanup close code comment commit complete confirm conflict coverage create debug delete
    describe description diff doc documentation double draft edit error execute fail failure
    feature feedback file finding fix force format git handle implement implementation improve
    investigate issue item line lint linter list local main master merge message move open output
    pass phase plan pr progress pull push read rebase redo refactor remove reply request rerun
    resolve respond result resume retry revert review run save status summarise summarize
    summary task test todo try undo unit update verify write wrote
"""
# Stems of small talk, and of the routine of all programming. They name no subject.
COMMON_STEMS = frozenset(tokenizer.STEMS.analyze(" ".join([*STOP_WORDS, _TALK, _ROUTINE])))

_IRREGULAR = """
    become/became begin/began/begun break/broke/broken bring/brought build/built buy/bought
    catch/caught child/children choose/chose/chosen come/came draw/drew/drawn drive/drove/driven
    eat/ate/eaten fall/fell/fallen feel/felt find/found fly/flew/flown forget/forgot/forgotten
    freeze/froze/frozen get/got/gotten give/gave/given go/went/gone grow/grew/grown hang/hung
    hear/heard hide/hid/hidden hold/held index/indices keep/kept know/knew/known lead/led leave/left
    lose/lost make/made mean/meant meet/met overwrite/overwrote/overwritten pay/paid rebuild/rebuilt
    rewrite/rewrote/rewritten run/ran say/said see/saw/seen sell/sold send/sent speak/spoke/spoken
    spend/spent take/took/taken teach/taught tell/told think/thought throw/threw/thrown win/won
    write/wrote/written
"""
# Forms of one word that stemming keeps apart. A query says "did we choose", its answer "chose".
IRREGULAR_FORMS = {
    stem: forms for forms in map(tokenizer.STEMS.analyze, _IRREGULAR.split()) for stem in forms
}
