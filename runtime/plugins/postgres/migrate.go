package postgres

import (
	"context"
	"embed"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/bubgen/bubgen/runtime/bub"
)

// The file N.sql migrates a schema from version N-1 to N. The statements of a released file never change, and a
// new migration keeps the functions that the previous release calls.
//
//go:embed schema/*.sql
var migrations embed.FS

const schemaVersion = 1

// migrateSchema migrates the schema to schemaVersion. After one success it does no I/O.
func (db *database) migrateSchema(ctx context.Context) error {
	if db.migrated.Load() {
		return nil
	}
	db.migrationMu.Lock()
	defer db.migrationMu.Unlock()
	if db.migrated.Load() {
		return nil
	}
	var version int
	err := db.pool.QueryRow(ctx, db.expandSchema(`SELECT version FROM @.schema_version`)).Scan(&version)
	if code := getSQLState(err); code == codeNoSchema || code == codeNoTable || err == nil && version != schemaVersion {
		err = pgx.BeginTxFunc(ctx, db.pool, pgx.TxOptions{IsoLevel: pgx.ReadCommitted}, func(tx pgx.Tx) error { return db.applyMigrations(ctx, tx) })
	}
	db.migrated.Store(err == nil)
	return err
}

// applyMigrations applies the pending migrations under an advisory lock, which blocks other replicas.
func (db *database) applyMigrations(ctx context.Context, tx pgx.Tx) error {
	// The timeout frees the lock of a replica that stalls here.
	if _, err := tx.Exec(ctx, `
		SELECT set_config('idle_in_transaction_session_timeout', '20s', true),
			set_config('search_path', $1 || ', pg_temp', true), pg_advisory_xact_lock(hashtext($1))`, db.schema); err != nil {
		return err
	}
	// CREATE SCHEMA IF NOT EXISTS would need a privilege that the owner of an existing one may lack.
	var exists bool
	if err := tx.QueryRow(ctx, `SELECT EXISTS (SELECT FROM pg_namespace WHERE nspname = $1::name)`, db.cfg.Schema).Scan(&exists); err != nil {
		return err
	}
	script := `CREATE TABLE IF NOT EXISTS @.schema_version AS SELECT 0 AS version`
	if !exists {
		script = `CREATE SCHEMA @; ` + script
	}
	if err := runScript(ctx, tx, db.expandSchema(script)); err != nil {
		return err
	}
	var version int
	if err := tx.QueryRow(ctx, db.expandSchema(`SELECT version FROM @.schema_version`)).Scan(&version); err != nil {
		return err
	}
	if version > schemaVersion {
		return bub.Errorf(bub.ErrorConfig, "a newer release wrote the schema %s (version %d, supported up to %d): upgrade this program", db.schema, version, schemaVersion)
	}
	for version++; version <= schemaVersion; version++ {
		migration, err := migrations.ReadFile(fmt.Sprintf("schema/%d.sql", version))
		if err != nil {
			return err
		}
		if err := runScript(ctx, tx, fmt.Sprintf("%s; UPDATE schema_version SET version = %d", migration, version)); err != nil {
			return err
		}
	}
	return nil
}

// runScript runs several statements, which requires the simple query protocol.
func runScript(ctx context.Context, tx pgx.Tx, script string) error {
	return tx.Conn().PgConn().Exec(ctx, script).Close()
}
