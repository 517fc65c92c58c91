PUBLIC = {"hooks/(?P<hook>[^/]+)/?"}
