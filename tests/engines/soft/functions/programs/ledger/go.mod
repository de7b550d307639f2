module example.org/acme/ledger

go 1.18
