RETURN EXISTS { MATCH (:@table) } AS found
