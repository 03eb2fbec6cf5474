CREATE REL TABLE @table (@columns)
