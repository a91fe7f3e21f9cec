//go:build linux

package main

import (
	"archive/zip"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"mime/multipart"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/xuri/excelize/v2"

	"shortring/internal/api"
)

const (
	largeLinks          = 1000
	largeLinksPerCall   = 50
	unpackedStylesBytes = 250 << 20
)

// apiRequest returns an API request as raw HTTP.
func apiRequest(method, route, token, body string) string {
	return fmt.Sprintf("%s /api/v1/%s HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer %s\r\nContent-Length: %d\r\n\r\n%s",
		method, route, token, len(body), body)
}

// halfSentRequests returns incomplete requests that have no token. Each stops just short of the longest headers or body
// that the router accepts without a token.
func halfSentRequests() []string {
	body := func(path string, length int) string {
		return fmt.Sprintf("POST %s HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n%s",
			path, length, strings.Repeat("x", length-1))
	}
	return []string{
		"GET /key HTTP/1.1\r\nHost: localhost\r\nCookie: " + strings.Repeat("x", 30<<10),
		body("/api/v1/links", api.MaxBodyBytes),
		body("/admin/sign-in", api.MaxBodyBytes),
	}
}

// hugeRules returns an import body of about the given size. It holds one link, whose empty rules take three bytes each.
func hugeRules(bytes int) string {
	return `{"links":[{"long_url":"https://example.com/","rules":[` + strings.Repeat("{},", bytes/3-100) + `{}]}]}`
}

// createLargeLinks creates links of nearly the largest allowed size, with the tag "large".
func createLargeLinks(ctx context.Context, client *api.Client) error {
	long := urlStem(3) + strings.Repeat("x", 15_000)
	link := api.NewLink{LongURL: long, Tags: []string{"large"}}
	link.Rules = api.Some([]api.Rule{{Device: "ios", URL: long}, {Device: "android", URL: long}})
	for range largeLinks / largeLinksPerCall {
		created, err := client.CreateLinks(ctx, slices.Repeat([]api.NewLink{link}, largeLinksPerCall), "")
		if err != nil {
			return err
		}
		if refusal := created.Results[0].Error; refusal != nil {
			return fmt.Errorf("create a large link: %w", refusal)
		}
	}
	return nil
}

// workbookUpload returns, as raw HTTP, a request that asks the console to preview the import of an oversized workbook.
func workbookUpload(ctx context.Context, server, token string) (string, error) {
	cookie, guard, err := signIn(ctx, server, token)
	if err != nil {
		return "", err
	}
	var body bytes.Buffer
	form := multipart.NewWriter(&body)
	if err := errors.Join(form.WriteField("guard", guard), form.WriteField("do", "preview")); err != nil {
		return "", err
	}
	file, err := form.CreateFormFile("file", "links.xlsx")
	if err != nil {
		return "", err
	}
	err = errors.Join(writeOversizedWorkbook(file), form.Close())
	return fmt.Sprintf("POST /admin/import HTTP/1.1\r\nHost: localhost\r\nCookie: %s\r\nContent-Type: %s\r\nContent-Length: %d\r\n\r\n%s",
		cookie, form.FormDataContentType(), body.Len(), &body), err
}

var guardField = regexp.MustCompile(`name="guard" value="([^"]+)"`)

// signIn signs in to the console. It returns the session's cookie, and the anti-forgery value that the session's forms
// must carry.
func signIn(ctx context.Context, server, token string) (cookie, guard string, err error) {
	jar, err := cookiejar.New(nil)
	if err != nil {
		return "", "", err
	}
	form := url.Values{"token": {token}}.Encode()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, server+"/admin/sign-in", strings.NewReader(form))
	if err != nil {
		return "", "", err
	}
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	response, err := (&http.Client{Jar: jar, Timeout: requestTimeout}).Do(request)
	if err != nil {
		return "", "", err
	}
	defer response.Body.Close()
	page, err := io.ReadAll(response.Body)
	cookies := jar.Cookies(request.URL)
	found := guardField.FindSubmatch(page)
	if len(cookies) == 0 || found == nil {
		return "", "", errors.Join(fmt.Errorf("signing in to the console ended with status %d", response.StatusCode), err)
	}
	return cookies[0].String(), string(found[1]), nil
}

// writeOversizedWorkbook writes a workbook that holds one link, and whose styles unpack to 250 MiB.
func writeOversizedWorkbook(to io.Writer) error {
	book := excelize.NewFile()
	if err := book.SetSheetCol("Sheet1", "A1", &[]string{"url", "https://example.com/"}); err != nil {
		return err
	}
	saved, err := book.WriteToBuffer()
	if err != nil {
		return err
	}
	parts, err := zip.NewReader(bytes.NewReader(saved.Bytes()), int64(saved.Len()))
	if err != nil {
		return err
	}
	const stylesPart, style = "xl/styles.xml", `<xf numFmtId="0"/>`
	archive := zip.NewWriter(to)
	for _, part := range parts.File {
		if part.Name != stylesPart {
			err = errors.Join(err, archive.Copy(part))
		}
	}
	styles, createErr := archive.Create(stylesPart)
	if err := errors.Join(err, createErr); err != nil {
		return err
	}
	_, err = io.WriteString(styles, `<styleSheet xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main"><cellXfs>`+
		strings.Repeat(style, unpackedStylesBytes/len(style))+`</cellXfs></styleSheet>`)
	return errors.Join(err, archive.Close())
}
