package brokercli

import "wardgate/internal/brokercli/schema"

type schemaCmd struct {
	File string `arg:"" enum:"broker,conclave,cli" help:"broker, conclave or cli."`
}

func (c *schemaCmd) Run(p *program) error {
	text, err := schema.JSON(c.File)
	if err != nil {
		return err
	}
	_, err = p.stdout.Write(text)
	return err
}
