package mysql

// SIGNAL cannot be conditional outside a stored program. So a refusal is a row in a temporary
// table, which the script prints and then changes in a way that a constraint forbids.
const refusalTable = "`__scd2c_refusal`"

func (d dialect) BeforeRaise() []string {
	check := ""
	if d.innoDB { // TiDB enforces no CHECK without a setting
		check = ", CONSTRAINT `scd2c_refused` CHECK (NOT `refused`)"
	}
	return []string{
		"DROP TEMPORARY TABLE IF EXISTS " + refusalTable,
		"CREATE TEMPORARY TABLE " + refusalTable + " (`message` LONGTEXT CHARACTER SET utf8mb4, " +
			"`refused` BOOLEAN NOT NULL DEFAULT FALSE PRIMARY KEY" + check + ")",
	}
}

func (d dialect) Raise(query string) []string {
	forbidden := "NULL"
	if d.innoDB {
		forbidden = "TRUE"
	}
	return []string{
		"INSERT INTO " + refusalTable + " (`message`) " + query,
		"SELECT `message` FROM " + refusalTable,
		"UPDATE " + refusalTable + " SET `refused` = " + forbidden,
	}
}
