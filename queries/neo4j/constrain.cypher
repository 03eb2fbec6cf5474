CREATE CONSTRAINT patchkin_@table IF NOT EXISTS FOR (node:@table) REQUIRE node.@key IS UNIQUE
