//go:build !linux && !darwin

package activity

import "errors"

func inspect(int, int) (s sample, err error) { return s, errors.ErrUnsupported }

func children(int) ([]int, error) { return nil, errors.ErrUnsupported }

func sessionOf(int) int { return 0 }

func countsWrites(string) bool { return true }
