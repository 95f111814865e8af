"""Keywords that suggest a standing rule, in eleven languages, in lower case and without accents."""

from functools import cache
from re import Pattern, compile

from recalletta.rules.nlp.patterns import any_of, fold

# Languages that put spaces between words. A keyword must match whole words.
_SPACED = {
    "en": r"""
        always|never|from (?:now|here)|(?:going|moving) forward|in (?:the )?future|next time|
        every time|whenever|as a rule|conventions?|prefer\w*|avoid|stop \w+ing|no more|any ?more|
        remember (?:to|that)|i told you|we (?:only )?use|(?:don'?t|do not) (?:use|ever)|
        all (?:of )?my (?:projects|repos)|(?:in|for) this (?:repo\w*|project|code ?base)|
        (?<!i )(?<!we )(?<!they )(?:don'?t|do not) (?!worry|know|think|see|need|have)\w+|must|
        (?:use|using) (?:\S+ ){1,5}(?:instead|rather|not)|, not (?!sure|the|a|in|just)\w+|habit|
        (?:before|after) (?:you|every|each|committing|pushing|merging)|without asking|unless i|
        we (?:don'?t|do not|keep|put|write|follow|name)|nobody|banned|forbidden|not allowed|
        i (?:hate|dislike|like my|don'?t like|changed my mind)|you keep|standardi[sz]e|belongs?|
        (?:every|each|all new) (?:pr|commit|\w+ (?:needs|should|gets))|(?:go|goes|lives?) (?:in|under)""",
    "es": r"""
        siempre|nunca|jamas|a partir de (?:ahora|hoy)|en adelante|desde ahora|en el futuro|cada vez|
        proxima vez|prefi?er\w+|evit[ae]\w*|dej[ae] de|para de|recuerd\w+|acuerdate|no olvid\w+|
        no (?:me |te |le |lo |se )?(?:\w{0,9}(?:gas|ces|ques|gues|bas|das|tas|ras|vas|ifiques)|
        uses?|usar|usa|toques|\w*(?:ees|ites|ales|ies|rres|utes|tes|mines|ntes)|quiero|debes|seas|gusta)|
        \w{2,12}(?:amos|imos)|en (?:vez|lugar) de|nada de|ya no|prohibid\w+|reglas?|convencion|
        por defecto|deben|tienen que|antes de|te (?:he )?di(?:je|cho)|vuelve a usar|mis proyectos|
        en este (?:proyecto|repo\w*)|sin pregunt\w+|(?:usa|utiliza) [^,\s]{1,20},? (?:y )?no|
        (?:usa|utiliza|escribe|pon|manten)\w{0,2}|preguntame|respond\w+ en|van en|
        cuando \w+[ae]s|que (?:los|las) (?:\w+ ){1,4}\w+[ae]n|nuestr[oa]s?|costumbre|
        odio|debes?|todos los proyectos|no \w{3,}[ae]s (?:el|la|los|las|un|una|en|a|de|mas)""",
    "fr": r"""
        toujours|jamais|desormais|dorenavant|a partir d(?:e maintenant|'aujourd'hui)|a l'avenir|
        chaque|prochaine fois|evit\w+|arrete[sz]? d[e']|cesse[sz]? d[e']|
        n(?:e |')(?:\S{1,15} ){1,3}(?:pas|plus|que|aucune?|rien)|ne (?:pas|plus)|pas d[e']|plus de|
        au lieu d[eu']|plutot|a la place d[eu']|on (?:utilise|fait|met|ecrit)|nous \w+ons|interdite?s?|
        regles?|par defaut|doivent|souviens|rappelle|retiens|pense a|avant d[e']|t'ai (?:deja )?dit|
        mes projets|dans ce (?:projet|depot|repo)|systematiquement|uniquement|veux pas|
        utilise[sz]? [^,\s]{1,20},? (?:et )?(?:pas|non)|reponds[ -](?:moi )?en|
        utilise[sz]?|ecris|doit|il faut|sans (?:me )?demander|chez nous|vont dans|
        quand (?:tu|vous)|lorsque|notre|habitude|horreur|deteste|garde[sz]?|ici,? on|
        on (?:ne|n'\w+)|tous les projets""",
    "de": r"""
        immer|nie|niemals|stets|ab (?:jetzt|sofort|heute)|von (?:nun|jetzt) an|in zukunft|
        (?:zu)?kue?nftig|jede[smr]|nae?chste[sn] mal|bevorzug\w+|lieber|vermeid\w*|hoe?re? (?:bitte )?auf|
        kein(?:e[nmrs]?)?|nicht|(?:an)?statt|anstelle|wir \w+en|\w+en wir|bei uns|verboten|regeln?|
        konvention|standardmae?ssig|grundsae?tzlich|generell|mue?ssen|sollen|gehoe?ren|merke? dir|
        denke? dd?a?ran|bevor du|meinen projekten|in diesem (?:projekt|repo\w*)|ausschliesslich|
        (?:be)?nutze?|verwende|antworte|ohne (?:\w+ )?(?:zu fragen|rue?ckfrage)|
        wenn du|schreibe?|lasse? (?:\w+ ){1,3}weg|vor (?:dem|einem)|unser\w*|halte?|
        hasse|sollte\w*|soll|muss|darf\w*|due?rfen|nimm|kommen (?:in|nach)""",
    "it": r"""
        sempre|mai|d'?\s?ora in (?:poi|avanti)|da (?:ora|adesso|oggi)|in futuro|ogni|prossima volta|
        smetti\w*|basta|non (?:mi |ti )?(?:\w+(?:are|ere|ire|rre|r[lm][oaie])|voglio|devi|si|piace)|
        \w{2,12}iamo|invece d\w+|al posto d\w+|anziche|piuttosto|niente|vietat\w|regol[ae]|convenzione|
        di default|devono|vanno|ricorda\w*|prima di|(?:ho|gia) detto|miei progetti|
        in questo (?:progetto|repo\w*)|usa (?:solo|[^,\s]{1,20},? (?:e )?non)|rispondi\w* in|
        usa(?:re|te)|scrivi|senza chied\w+|chiedimi|
        quando \w+i|tieni|mantieni|nostr[oaie]|odio|dev[ei]|utilizza|metti""",
    "pt": r"""
        jamais|a partir de (?:agora|hoje)|em diante|daqui (?:pra|para)|no futuro|toda (?:a )?vez|
        prefir\w+|par[ae] de|chega de|nao|em vez d\w+|inves d\w+|no lugar d\w+|a gente \w+|proibid\w+|
        regras?|convencao|padrao|devem|precisam|lembr[ae]\w*|ja (?:te )?(?:disse|falei)|meus projetos|
        ne[s]+t?e (?:projeto|repo\w*)|use (?:apenas|somente)|responda em|volt[ae] a usar|ficam|
        escreva|sem (?:me )?perguntar|vao (?:em|na|no)|tem que|
        quando (?:voce|\w+[aei]r)|mantenha|noss[oa]s?|odeio|deve|utilize|todos os projetos""",
    "ru": r"""
        всегда|никогда|впредь|отныне|теперь|с этого момента|в (?:дальнеишем|будущем)|на будущее|
        кажд\w+|следующии раз|предпоч\w+|избега\w+|перестан\w+|прекрат\w+|хватит|больше не|нельзя|
        не (?:\w+(?:и|ите|ь|ьте|ем|им)|надо|нужно|хочу|люблю)|вместо|а не|мы|у нас|запре\w+|правил[оа]|
        по умолчанию|должны|запомни\w*|помни\w*|никаких|только|обязательно|перед|говорил\w?|просил\w?|
        проектах|в этом (?:проекте|репо\w*)|отвечаи\w*|используи\w*|пиши\w*|
        когда|если \w+шь|без|прежде чем|\w{2,}[аяу]и(?:те)?|наш\w*|принято|долж\w+|
        ненавижу|держи\w*|снова|опять""",
    "sq": r"""
        gjithmone?|gjithnje|perhere|kurre|asnjehere|(?:tani|sot) e (?:tutje|mbrapa|ne vazhdim)|
        (?:nga|prej) (?:tani|sot)|ne te ardhmen|sa here|cdo|heren tjeter|mos|shmang\w*|ndalo\w*|
        mjaft|ne vend (?:te|qe|se)|nuk (?:\w+(?:im|me)|dua|duhet|lejohet)|perdorim|rregull\w*|
        duhet|mbaj mend|kujto\w*|para se|perpara se|te thashe|projektet e mia|ne kete (?:projekt|repo\w*)|
        perdor (?:vetem|perseri|[^,\s]{1,20},? (?:e |dhe )?jo)|pergjigju|
        perdor\w*|shkruaj\w*|vetem|pa me pyetur|
        kur \w+|mbaj\w*|\w{2,}[oaue]jme|tone|tona|urrej|nuk|jo|vendos\w*""",
    "tr": r"""
        her (?:zaman|sefer\w*|defa\w*|\w+[dt][ae]n?)|daima|hep|asla|hicbir|sakin|bundan (?:sonra|boyle)|
        artik|(?:su an|simdi|bugun)[dt][ae]n itibaren|ileride|bir daha|tercih|kacin\w*|birak\w*|yerine|
        (?:kullan|yap|yaz|ekle|et|at|sil|dokun|calistir|degistir|koy|gonder|olustur|sor|kur|ac|unut|\w+l[ae])
        m[ae](?:y[i]n(?:iz)?)?|\w+m[ae]l[i](?:sin|dir|yiz)?|\w+[iu]yoruz|kullaniriz|\w+m[ae]yiz|yasak\w*|
        kural\w*|varsayilan\w*|aklinda|\w+m[ae]d[ae]n|projelerim\w*|bu (?:projede|repoda|depoda)|
        mutlaka|sadece|yalnizca|degil|istemiyorum|demistim|soyledim|kullan\w*|
        \w+[dt][iu]g[iu]n[dt][ae]|\w+rken|olsun|(?:turkce|ingilizce) \w+|tut|bizde|
        biz|nefret|\w+[iu]yorum|\w+[dt][ae]n (?:once|sonra)|gerek\w*""",
}
# Languages without spaces. A keyword may match anywhere.
_UNSPACED = {
    "zh": """
        总是|總是|始终|始終|永远|永遠|一律|一直|每次|每当|每當|每个|每個|以后|以後|今后|今後|往后|往後|下次|
        [从從](?:现在|現在|今)|不要|不准|不许|不許|不得|不能|不用|不再|不使用|不喜|[别別][再用加写寫在把直动動改]|
        请勿|請勿|禁止|严禁|嚴禁|避免|必须|必須|务必|務必|一定|都要|都用|都得|统一|統一|只用|只能|只使用|
        我们|我們|咱们|而不是|而非|代替|改回|换回|換回|偏好|喜欢|喜歡|优先|優先|记住|記住|记得|記得|
        规则|規則|规范|規範|约定|約定|默认|預設|所有|[之交送]前|说过|說過|[请請]用|
        不是|不可|不[应應该該]|[应應][该該当當]|[这這本][个個]?(?:项目|項目|專案|仓库|倉庫)|使用|改用|回答|回[复覆]|保持|尽量|
        盡量|儘量|[时時]候|都[是放写寫]|少[用写寫]""",
    "ja": """
        常に|いつも|必ず|かならず|絶対|決して|毎回|たびに|今後|これから|以後|以降|次回|次から|今度から|二度と|
        ないで|ないこと|ないよう|ません|ない方|るな|うな|くな|すな|禁止|避け|やめ|止めて|ではなく|じゃなく|
        代わり|かわり|ルール|規約|方針|原則|基本的|統一|デフォルト|覚えて|忘れず|好み|好き|優先|ようにして|
        [るすくう]こと|うちで|うちの|この(?:プロジェクト|リポジトリ)|すべて|全て|前に|ときは|時は|際は|
        だめ|ダメ|いけない|言った|不要|必須|使って|に戻|
        で(?:書|答|返|回答|お願い)|常時|このリポ|を使|は使|ない[。！!]?$|べき|なるべく|できるだけ|にして|場合は|たら|しましょう|ずに""",
}


@cache
def _compile_keywords(ascii_only: bool) -> Pattern[str]:
    """Compile the keywords into one cached pattern. With `ascii_only`, leave out Russian, Chinese
    and Japanese.
    """
    spaced = [source for language, source in _SPACED.items() if language != "ru" or not ascii_only]
    source = rf"\b(?=\w)(?:{'|'.join(map(any_of, spaced))})(?:\b|(?<='))"
    return compile(source if ascii_only else "|".join([source, *map(any_of, _UNSPACED.values())]))


def has_rule_keyword(text: str) -> bool:
    """Return whether the text has a word such as "always" or "nunca" that suggests a rule."""
    text = fold(text)
    return _compile_keywords(text.isascii()).search(text) is not None
