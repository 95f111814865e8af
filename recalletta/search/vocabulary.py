"""English words that say little. A small store cannot learn this from its own statistics."""

from recalletta.search import analysis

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
    able above absolutely actual actually afternoon agree ah ahead alright already always amazing
    another answer anymore anyone anything anyway apologies apparently approach around ask away
    awesome back bad basically believe below best better between big bit bring brilliant btw bye
    came cannot care carry case certainly chance cheers choice choose clear come completely confused
    consider continue cool correct couple course current currently damn decide definitely detail
    different dont down each earlier easy eight either else end enough even evening ever every
    everything exactly example excellent except explain fair fantastic far fast feel few figure
    final finally find fine finish first five follow forget forgot forward found four further
    gave get give glad go goes gone gonna good got gotcha great guess guy ha haha half hang happen
    happy hard hello help hey hi hm hmm hold hope however huh idea im important indeed instead
    interesting keep kind knew know last later latest least leave left less lets lgtm like likely
    little lol long look lot love made make many matter may maybe mean meant mention might mind
    mine minute miss moment more morning most much must myself nah need neither never nevermind new
    next nice nine no none nope not note nothing now off oh ok okay old once one only oops opinion
    option other otherwise out over own part per perfect perhaps pick place pls plz point possible
    prefer pretty previous probably problem proceed proper properly put question quick quickly
    quite rather ready real really reason recent recently remain remember repeat rest right said
    same saw say second see seem seen sense seven short show similar simple since six skip small
    somehow something somewhere soon sorry sound start stay step still stop stuck stuff suggest
    suggestion suppose sure take talk tell ten thank thanks thing think third though thought three
    through thx time today together told tomorrow took totally tried true try two ugh um under
    understand unless until up use via wait wanna want way weird well went whatever whether whole
    without won wonder work worry worth wow wrong yea yeah yep yes yesterday yet yourself yup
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
COMMON = frozenset(analysis.STEMS.analyze(" ".join([*STOP_WORDS, _TALK, _ROUTINE])))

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
# Forms of one word that stemming keeps apart. A question says "did we choose", its answer "chose".
FORMS = {stem: forms for forms in map(analysis.STEMS.analyze, _IRREGULAR.split()) for stem in forms}
