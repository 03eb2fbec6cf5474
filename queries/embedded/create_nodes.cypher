CREATE NODE TABLE @table (@columns, PRIMARY KEY (@key))
