COPY @table FROM $rows
