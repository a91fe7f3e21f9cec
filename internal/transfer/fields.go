package transfer

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"
)

// field is a property of a link that a column can hold.
type field int

const (
	urlField field = iota
	keyField
	shortField
	customField
	domainField
	titleField
	tagsField
	createdField
	expiresField
	startsField
	clicksField
	maxClicksField
	stateField
	passwordField
	disabledField
	queryField
	rulesField
	activeField
	codeField
	utmSourceField
	utmMediumField
	utmCampaignField
	utmTermField
	utmContentField
	// These four fields are recognized by their column names only in shortring's own files.
	ownerField
	teamField
	updatedField
	optionsField
	// notesField is recognized in every file, but only once all other fields have their columns. See takeNotes.
	notesField
	fieldCount
)

// fields lists, for each field, its own name and then the normalized column names that mean it, the most likely first.
//
// These column names are the ones that the first release knew, and the list must not change. A row is compared with
// what they alone give, in order to find the link that such a release made of it. A new name goes in moreNames.
var fields = [fieldCount][]string{
	urlField: strings.Fields("url longurl destinationurl destination targeturl target originalurl longlink long " +
		"destinationlink originallink redirecturl redirectto fullurl newurl to"),
	keyField:    strings.Fields("key key shortcode slashtag keyword alias customalias slug customslug backhalf short shortkey"),
	shortField:  strings.Fields("short_url shorturl shortlink bitlink shortenedurl shortenedlink"),
	customField: strings.Fields("custom_url customlink custombitlink customlinks custombitlinks customurl"),
	domainField: strings.Fields("domain domain shortdomain"),
	titleField:  strings.Fields("title title linktitle name description"),
	tagsField:   strings.Fields("tags tags tag labels"),
	createdField: strings.Fields("created_at createdat datecreated created createdon createddate creationdate " +
		"createdtime timestamp date"),
	expiresField: strings.Fields("expires_at expiresat expires expiry expirydate expiration expirationdate " +
		"expirationat expiredat expireson expirein validuntil"),
	startsField: strings.Fields("starts_at startsat validsince validfrom"),
	clicksField: strings.Fields("clicks clicks totalclicks engagements totalengagements visitssummarytotal " +
		"visits visitscount visitcount hits clickcount"),
	maxClicksField:   strings.Fields("max_clicks maxclicks maxvisits"),
	stateField:       strings.Fields("state state status"),
	passwordField:    strings.Fields("password_protected passwordprotected password"),
	disabledField:    strings.Fields("disabled banned disabled"),
	queryField:       strings.Fields("forward_query forwardquery"),
	rulesField:       strings.Fields("has_rules hasredirectrules"),
	activeField:      {"active"},
	codeField:        {"redirect_code"},
	utmSourceField:   {"utm_source"},
	utmMediumField:   {"utm_medium"},
	utmCampaignField: {"utm_campaign"},
	utmTermField:     {"utm_term"},
	utmContentField:  {"utm_content"},
	ownerField:       strings.Fields("owner owner"),
	teamField:        strings.Fields("team team"),
	updatedField:     strings.Fields("updated_at updatedat"),
	optionsField:     strings.Fields("options options"),
	notesField:       {"notes"},
}

// moreNames lists further normalized column names for each field, in English and in other languages. One is used only
// if no column has a name from fields. The destination needs none, because its values give it away.
//
//nolint:misspell // The names are not all English.
var moreNames = [fieldCount][]string{
	keyField: strings.Fields("kürzel kuerzel kurzcode kurzname schlüssel raccourci clé clave atalho chiave sleutel skrót " +
		"ключ алиас 短码 短縮コード"),
	shortField: strings.Fields("kurzlink kurzurl liencourt urlcourte enlacecorto urlcorta linkcurto urlcurta linkbreve " +
		"kortelink krótkilink короткаяссылка 短链接 短縮url"),
	titleField: strings.Fields("titel titre título titulo titolo tytuł başlık заголовок название 标题 タイトル 제목 " +
		"beschreibung descripción descrição descrizione"),
	tagsField: strings.Fields("schlagwörter schlagworte étiquettes etiquetas etichette tagi теги 标签 タグ 태그"),
	createdField: strings.Fields("erstellt erstelltam créé crééle datedecréation creado fechadecreación criadoem " +
		"aangemaakt создано 创建时间 作成日"),
	expiresField: strings.Fields("expirytime expirationtime expireat expiredate expiresdate validto ablauf ablaufdatum " +
		"gültigbis läuftab expirele datedexpiration caducidad vencimiento expira expiraem validade scadenza vervaldatum " +
		"geldigtot истекает 过期时间 有効期限"),
	clicksField:    strings.Fields("klicks aufrufe clics cliques kliknięcia клики переходы 点击 点击量 クリック数"),
	maxClicksField: strings.Fields("clicklimit visitlimit maxhits maxuses"),
	stateField:     strings.Fields("zustand statut état estado stato статус 状态"),
	passwordField: strings.Fields("haspassword isprotected protected ispasswordprotected passwordhash passcode passwort " +
		"kennwort motdepasse contraseña senha wachtwoord hasło пароль 密码 パスワード"),
	disabledField: strings.Fields("isdisabled isbanned blocked isblocked deleted isdeleted inactive isinactive " +
		"deactivated suspended paused expired isexpired disabledat deletedat bannedat gesperrt deaktiviert gelöscht " +
		"inaktiv désactivé desactivado deshabilitado desativado bloqueado disattivato"),
	queryField:       strings.Fields("redirectwithquery forwardparameters preservequerystring"),
	activeField:      strings.Fields("active isactive enabled isenabled aktiv actif activo ativo attivo actief активна"),
	codeField:        strings.Fields("redirectcode"),
	utmSourceField:   {"utmsource"},
	utmMediumField:   {"utmmedium"},
	utmCampaignField: {"utmcampaign"},
	utmTermField:     {"utmterm"},
	utmContentField:  {"utmcontent"},
	notesField: strings.Fields("notes note comments comment remarks remark memo notizen notiz kommentar bemerkung " +
		"bemerkungen remarques commentaire commentaires notas comentarios comentários opmerkingen notatki заметки " +
		"комментарий 备注 備考 メモ 메모 description beschreibung descripción descrição descrizione"),
}

// These column names are vague. Each is used for a field only if no column has a clearer name.
var (
	vagueLinks = []string{"url", "link", "urls", "links"}
	vagueKeys  = []string{"address", "code", "path", "source", "sourceurl", "oldurl", "from"}
)

func (f field) String() string {
	return fields[f][0]
}

// isAddress reports whether the field says where a link is or where it leads, as opposed to describing the link.
func (f field) isAddress() bool {
	return f <= domainField
}

// Fields returns the names that Options.Columns takes.
func Fields() (names []string) {
	for f := range fieldCount {
		names = append(names, f.String())
	}
	return names
}

// normalizeName returns a column name in the form in which names are compared: only its letters and digits, in lower
// case.
func normalizeName(name string) string {
	return strings.Map(func(r rune) rune {
		if isAlphanumeric(r) {
			return unicode.ToLower(r)
		}
		return -1
	}, norm.NFC.String(name))
}

func isAlphanumeric(r rune) bool {
	return unicode.IsLetter(r) || unicode.IsDigit(r)
}

// chosenColumns holds Options.Columns, with the names of the fields parsed.
type chosenColumns map[field]string

func parseColumns(typed map[string]string) (chosenColumns, error) {
	chosen := chosenColumns{}
	for name, column := range typed {
		f := slices.IndexFunc(fields[:], func(names []string) bool {
			return normalizeName(names[0]) == normalizeName(name) || slices.Contains(names, normalizeName(name))
		})
		if f < 0 {
			return nil, fmt.Errorf("%q is no field that a column can hold; these are: %s", name, strings.Join(Fields(), ", "))
		}
		chosen[field(f)] = strings.TrimSpace(column)
	}
	return chosen, nil
}

// has reports whether the user has chosen a column for the field, or has said to leave the field out.
func (c chosenColumns) has(f field) bool {
	_, isChosen := c[f]
	return isChosen
}
