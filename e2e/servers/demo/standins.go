package main

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"image"
	"image/color"
	"image/draw"
	"image/png"
	"log"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"
)

// standIns pretend to be what their names say, so that the page has something to show.
var standIns = map[string][]server.ServerTool{
	"db": {
		{Handler: query, Tool: mcp.NewTool("query", mcp.WithDescription("Run a read-only SQL query. Only the table orders exists."),
			mcp.WithString("sql", mcp.Required(), mcp.Description("One SELECT statement")), mcp.WithInteger("limit", mcp.DefaultNumber(3)))},
		{Handler: migrate, Tool: mcp.NewTool("migrate", mcp.WithDescription("Apply the pending migrations, and report progress"))},
		{Handler: dropTable, Tool: mcp.NewTool("drop_table", mcp.WithDescription("Drop a table, after asking"), mcp.WithString("table", mcp.Required()))},
	},
	"browser": {
		{Handler: screenshot, Tool: mcp.NewTool("screenshot", mcp.WithDescription("Take a picture of a page"),
			mcp.WithString("url", mcp.Required()), mcp.WithString("theme", mcp.Enum("light", "dark")))},
	},
	"code": {
		{Handler: search, Tool: mcp.NewTool("search", mcp.WithDescription("Find text in the project"), mcp.WithString("text", mcp.Required()))},
	},
}

func work(usual time.Duration) { time.Sleep(usual/2 + rand.N(usual)) }

func query(_ context.Context, request mcp.CallToolRequest) (*mcp.CallToolResult, error) {
	work(8 * time.Millisecond)
	sql := request.GetString("sql", "")
	log.Println("statement:", sql)
	if _, table, _ := strings.Cut(sql, "from "); !strings.HasPrefix(table, "orders") {
		return mcp.NewToolResultErrorf("relation %q does not exist", table), nil
	}
	var rows []string
	for range min(request.GetInt("limit", 3), 100) {
		rows = append(rows, fmt.Sprintf("order %d\t%d.00", 1000+rand.N(9000), 5+rand.N(200)))
	}
	return mcp.NewToolResultText(strings.Join(rows, "\n")), nil
}

func migrate(ctx context.Context, request mcp.CallToolRequest) (*mcp.CallToolResult, error) {
	const steps = 8
	for step := range steps {
		if meta := request.Params.Meta; meta != nil && meta.ProgressToken != nil {
			_ = server.ServerFromContext(ctx).SendNotificationToClient(ctx, "notifications/progress",
				map[string]any{"progressToken": meta.ProgressToken, "progress": step, "total": steps, "message": fmt.Sprintf("applying %03d.sql", step+1)})
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(time.Second):
		}
	}
	return mcp.NewToolResultText("The schema is up to date."), nil
}

func dropTable(_ context.Context, request mcp.CallToolRequest) (*mcp.CallToolResult, error) {
	if answer := server.ElicitationResponse(request.Params.InputResponses, "sure"); answer != nil {
		return mcp.NewToolResultText(fmt.Sprintf("You chose to %s. This is a demo, so nothing was dropped.", answer.Action)), nil
	}
	return server.NewInputRequestBuilder("").Elicit("sure", mcp.ElicitationParams{
		Message:         "Drop the table " + request.GetString("table", "") + "?",
		RequestedSchema: json.RawMessage(`{"type":"object","properties":{"backup":{"type":"boolean","description":"Keep a copy first","default":true}}}`),
	}).ToolResult(), nil
}

func screenshot(context.Context, mcp.CallToolRequest) (*mcp.CallToolResult, error) {
	work(300 * time.Millisecond)
	page := image.NewRGBA(image.Rect(0, 0, 480, 220))
	fill := func(area image.Rectangle, c color.Color) {
		draw.Draw(page, area, image.NewUniform(c), image.Point{}, draw.Src)
	}
	fill(page.Bounds(), color.White)
	fill(image.Rect(0, 0, 480, 32), color.RGBA{40, 52, 74, 255})
	for x := 20; x < 460; x += 150 {
		fill(image.Rect(x, 52, x+140, 160), color.RGBA{uint8(150 + rand.N(80)), uint8(170 + rand.N(60)), 230, 255})
		fill(image.Rect(x, 174, x+60+rand.N(80), 184), color.Gray{200})
	}
	var encoded bytes.Buffer
	err := png.Encode(&encoded, page)
	return mcp.NewToolResultImage("The page has loaded.", base64.StdEncoding.EncodeToString(encoded.Bytes()), "image/png"), err
}

func search(_ context.Context, request mcp.CallToolRequest) (*mcp.CallToolResult, error) {
	work(40 * time.Millisecond)
	return mcp.NewToolResultText(fmt.Sprintf("src/cart.ts:%d: %s", 1+rand.N(200), request.GetString("text", ""))), nil
}
