package main

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// A ledger is a folder with a file for each refund. It is on disk because the
// server dies with its worker, which is just when a call gets repeated.
type ledger string

type receipt struct {
	RefundID      string `json:"refund_id"`
	OrderID       string `json:"order_id"`
	RefundedCents int    `json:"refunded_cents"`
}

// payOnce records a refund under its key. For a key that it has seen, it gives the first receipt again.
func (l ledger) payOnce(key string, in refundRequest) (receipt, error) {
	if key == "" {
		return receipt{}, fmt.Errorf("a refund needs an idempotency key in _meta[%q]", keyName)
	}
	sum := sha256.Sum256([]byte(key))
	paid := receipt{fmt.Sprintf("R-%x", sum[:8]), in.OrderID, in.AmountCents}
	path := filepath.Join(string(l), paid.RefundID+".json")
	if err := createWhole(path, paid); !errors.Is(err, fs.ErrExist) {
		return paid, err
	}
	first, err := os.ReadFile(path)
	if err == nil {
		err = json.Unmarshal(first, &paid)
	}
	return paid, err
}

// createWhole makes a file appear complete or not at all, and fails if it exists. A
// database would do the same with a unique column, in the transaction that pays.
func createWhole(path string, value any) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o750); err != nil {
		return err
	}
	draft, err := os.CreateTemp(filepath.Dir(path), "draft-")
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	if err := errors.Join(json.NewEncoder(draft).Encode(value), draft.Sync(), draft.Close()); err != nil {
		return err
	}
	return os.Link(draft.Name(), path)
}
