package links

import (
	"net/http"

	"shortring/internal/api"
	"shortring/internal/link"
	"shortring/router/internal/password"
)

var tooManyPasswords = api.FieldErrorf(http.StatusBadRequest, "password", "can be set on at most %d links in one call", api.MaxBulkPasswords)

func (s *Service) setOptions(record *link.Record, given api.LinkOptions) (err error) {
	if given.Analytics.Given {
		if record.Options.Analytics, err = link.ParseAnalytics(given.Analytics.Value); err != nil {
			return api.Invalid("analytics", err)
		}
	}
	if given.Password.Given { // last, since it is slow
		record.Options.Password, err = s.hashPassword(*record, given.Password.Value)
	}
	return err
}

// hashPassword takes its salt from the link, so that a repeated call makes the same record.
func (s *Service) hashPassword(record link.Record, typed string) (string, error) {
	if err := link.CheckPassword(typed); err != nil || typed == "" {
		return "", api.Invalid("password", err)
	}
	return s.passwords.Hash(typed, keyedHash(s.catalog.Current().HashKey, "salt", record.Owner, record.URL)[:password.SaltBytes])
}
