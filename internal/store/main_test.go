package store_test

import (
	"os"
	"testing"

	"github.com/millrun/millrun/internal/store"
	"github.com/millrun/millrun/internal/storetest"
)

func TestMain(m *testing.M) {
	store.Suite.Open, store.Suite.OnlySQLite = storetest.Open, storetest.OnlySQLite
	os.Exit(storetest.Run(m))
}
