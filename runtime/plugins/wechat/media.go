package wechat

import (
	"bytes"
	"cmp"
	"context"
	"crypto/aes"
	"crypto/md5"
	"crypto/rand"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/channel"
)

// The upload types. Their values differ from the item types.
const (
	uploadImage = 1
	uploadVideo = 2
	uploadFile  = 3
)

const uploadTimeout = 2 * time.Minute

var errDecrypt = errors.New("decryption failed")

// A media holds the CDN location and the key of an encrypted file.
type media struct {
	Param     string `json:"encrypt_query_param"`
	Key       string `json:"aes_key"`
	Encrypted int    `json:"encrypt_type"`
	URL       string `json:"full_url,omitempty"`
}

// uploadParams holds the parameters of getuploadurl.
type uploadParams struct {
	FileKey        string `json:"filekey"`
	MediaType      int    `json:"media_type"`
	UserID         string `json:"to_user_id"`
	NoThumbnail    bool   `json:"no_need_thumb"`
	HexKey         string `json:"aeskey"`
	PlaintextSize  int    `json:"rawsize"`
	PlaintextMD5   string `json:"rawfilemd5"`
	CiphertextSize int    `json:"filesize"`
}

func (a apiClient) getCDNURL(path string, query url.Values) string {
	return strings.TrimSuffix(a.cfg.CDNBase, "/") + path + "?" + query.Encode()
}

// isTrustedURL reports whether rawURL, which comes from a message, belongs to WeChat or to a configured base URL.
func (a apiClient) isTrustedURL(rawURL string) bool {
	u, err := url.Parse(rawURL)
	if err != nil {
		return false
	}
	return u.Scheme == "https" && strings.HasSuffix(u.Hostname(), ".qq.com") ||
		slices.ContainsFunc([]string{a.cfg.CDNBase, a.cfg.APIBase}, func(base string) bool {
			return strings.HasPrefix(base+"/", u.Scheme+"://"+u.Host+"/")
		})
}

func (a apiClient) downloadMedia(ctx context.Context, p *payload) ([]byte, error) {
	rawURL := p.Media.URL
	if !a.isTrustedURL(rawURL) {
		if p.Media.Param == "" {
			return nil, errors.New("media has neither a trusted URL nor a CDN parameter")
		}
		rawURL = a.getCDNURL("/download", url.Values{"encrypted_query_param": {p.Media.Param}})
	}
	key, err := p.decodeKey()
	if err != nil {
		return nil, errDecrypt
	}
	data, err := a.client.Download(ctx, rawURL)
	if err != nil || len(key) == 0 {
		return data, err
	}
	return decryptECB(key, data)
}

// decodeKey returns the AES key of p's media, or an empty key if the media is not encrypted.
func (p *payload) decodeKey() ([]byte, error) {
	if p.HexKey != "" {
		return hex.DecodeString(p.HexKey)
	}
	key, err := base64.StdEncoding.DecodeString(p.Media.Key)
	if len(key) == 2*aes.BlockSize {
		return hex.DecodeString(string(key))
	}
	return key, err
}

// uploadMedia encrypts and uploads file, and returns the message item that refers to it.
func (a apiClient) uploadMedia(ctx context.Context, userID string, file bub.Part) (item, error) {
	key, fileKey := generateRandomBlock(), hex.EncodeToString(generateRandomBlock())
	ciphertext, sum := encryptECB(key, file.Data), md5.Sum(file.Data)
	p := &payload{Media: media{Key: base64.StdEncoding.EncodeToString(hex.AppendEncode(nil, key)), Encrypted: 1}}
	it, kind := item{Type: itemFile, File: p}, uploadFile
	switch {
	case strings.HasPrefix(file.MIME, "image/"):
		it, kind, p.ImageSize = item{Type: itemImage, Image: p}, uploadImage, len(ciphertext)
	case strings.HasPrefix(file.MIME, "video/"):
		it, kind, p.VideoSize = item{Type: itemVideo, Video: p}, uploadVideo, len(ciphertext)
	default:
		p.Name, p.FileSize = channel.FileName(file), fmt.Sprint(len(file.Data))
	}

	var target struct {
		Param string `json:"upload_param"`
		URL   string `json:"upload_full_url"`
	}
	err := a.callWithRetry(ctx, "getuploadurl", requestBody{uploadParams: &uploadParams{
		FileKey: fileKey, MediaType: kind, UserID: userID, NoThumbnail: true, HexKey: hex.EncodeToString(key),
		PlaintextSize: len(file.Data), PlaintextMD5: hex.EncodeToString(sum[:]), CiphertextSize: len(ciphertext),
	}}, &target)
	if err != nil {
		return it, err
	}
	p.Media.Param, err = a.uploadToCDN(ctx, cmp.Or(target.URL, a.getCDNURL("/upload", url.Values{"encrypted_query_param": {target.Param}, "filekey": {fileKey}})), ciphertext)
	return it, err
}

// uploadToCDN posts data to rawURL, and returns the query parameter that downloads it.
func (a apiClient) uploadToCDN(ctx context.Context, rawURL string, data []byte) (param string, err error) {
	ctx, cancel := context.WithTimeout(ctx, uploadTimeout)
	defer cancel()
	err = channel.Retry(ctx, a.log, func() error {
		response, err := a.client.Do(ctx, channel.Request{URL: rawURL, Body: channel.Body{Type: "application/octet-stream", Data: data}, Timeout: uploadTimeout})
		if err != nil {
			return err
		}
		if param = response.Header.Get("X-Encrypted-Param"); response.Status != http.StatusOK || param == "" {
			return fmt.Errorf("WeChat upload returned status %d: %s", response.Status, cmp.Or(response.Header.Get("X-Error-Message"), "no reason given"))
		}
		return nil
	})
	return param, err
}

func generateRandomBlock() []byte {
	block := make([]byte, aes.BlockSize)
	_, _ = rand.Read(block) // It never fails.
	return block
}

// encryptECB encrypts plain with AES in ECB mode and PKCS#7 padding, as WeChat requires.
func encryptECB(key, plain []byte) []byte {
	cipher, _ := aes.NewCipher(key) // The key has a valid length: it is from generateRandomBlock.
	padding := aes.BlockSize - len(plain)%aes.BlockSize
	data := slices.Concat(plain, bytes.Repeat([]byte{byte(padding)}, padding))
	for block := range slices.Chunk(data, aes.BlockSize) {
		cipher.Encrypt(block, block)
	}
	return data
}

func decryptECB(key, data []byte) ([]byte, error) {
	cipher, err := aes.NewCipher(key)
	if err != nil || len(data) == 0 || len(data)%aes.BlockSize != 0 {
		return nil, errDecrypt
	}
	for block := range slices.Chunk(data, aes.BlockSize) {
		cipher.Decrypt(block, block)
	}
	padding := data[len(data)-1]
	plain, ok := bytes.CutSuffix(data, bytes.Repeat([]byte{padding}, int(padding)))
	if !ok || padding == 0 || padding > aes.BlockSize {
		return nil, errDecrypt
	}
	return plain, nil
}
